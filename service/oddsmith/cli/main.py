"""The `oddsmith` command."""

import typer

from oddsmith.cli.generate import generate
from oddsmith.cli.serve import serve

app = typer.Typer(
    help="Send a file, get a served logistic regression.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(serve)
app.command()(generate)
