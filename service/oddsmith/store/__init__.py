"""Where models and aliases are kept: the only state of the service."""
