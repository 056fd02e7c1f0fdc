"""HTTP: routes, uploads, problems and the OpenAPI document."""
