"""The `oddsmith` command."""

from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer

from oddsmith.cli.generate import generate

app = typer.Typer(
    help="Send a file, get a served logistic regression.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.command()
def serve(
    host: Annotated[
        str | None, typer.Option(help="The address to listen on.", show_default="127.0.0.1")
    ] = None,
    port: Annotated[
        int | None, typer.Option(help="The port to listen on.", show_default="8000")
    ] = None,
    store: Annotated[
        Path | None, typer.Option(help="The folder for models.", show_default="./oddsmith-data")
    ] = None,
) -> None:
    """Run the service. Each option is also a variable, such as ODDSMITH_PORT."""
    # Imported here so that the other commands and `--help` start quickly.
    import uvicorn
    from pydantic import ValidationError

    from oddsmith.api.app import create_app
    from oddsmith.settings import Settings
    from oddsmith.store.folder import FolderStore

    flags: dict[str, Any] = {"host": host, "port": port, "store": store}
    try:
        settings = Settings(**{name: value for name, value in flags.items() if value is not None})
    except ValidationError as error:
        fault = error.errors()[0]
        _fail(f"The setting {str(fault['loc'][0]).upper()} is wrong: {fault['msg']}.")
    try:
        FolderStore(settings.store).check()
    except OSError as error:
        _fail(f"Cannot keep models in {settings.store}: {error.strerror}. Give another --store.")
    uvicorn.run(
        create_app(settings),
        host=settings.host,
        port=settings.port,
        ws="none",
        access_log=False,
        timeout_graceful_shutdown=10,
    )


app.command()(generate)


def _fail(message: str) -> NoReturn:
    typer.echo(message, err=True)
    raise typer.Exit(2)
