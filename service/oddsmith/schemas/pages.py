"""What a browser is told of a report."""

CONTENT_SECURITY_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'"
)
"""No script and no network. It is in the page too, so that it holds for a saved copy."""
