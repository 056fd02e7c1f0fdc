"""`python -m oddsmith` is the `oddsmith` command."""

from oddsmith.cli.main import app

app(prog_name="oddsmith")
