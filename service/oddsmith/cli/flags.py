"""A flag for each option of a schema, so that the command line cannot drift from the API."""

from collections.abc import Callable
from inspect import Parameter, signature
from typing import Annotated, Any, TypeVar

import typer
from pydantic import BaseModel
from rich.markup import escape

from oddsmith.schemas.options import ReadOptions

Command = TypeVar("Command", bound=Callable[..., None])

_PLACEHOLDERS = {"integer": "N", "number": "NUMBER"}


def with_flags(
    schema: type[BaseModel], *, has_defaults: bool = True
) -> Callable[[Command], Command]:
    """Give a command a flag for each option. `**options` gets its text, or None if not given."""

    def decorate(command: Command) -> Command:
        own = [p for p in signature(command).parameters.values() if p.kind is not p.VAR_KEYWORD]
        flags = [
            _flag(name, field if has_defaults else field | {"default": None})
            for name, field in schema.model_json_schema()["properties"].items()
            if not schema.model_fields[name].is_required()
        ]
        flags.sort(key=lambda flag: flag.name in ReadOptions.model_fields)
        vars(command)["__signature__"] = signature(command).replace(parameters=[*own, *flags])
        return command

    return decorate


def _flag(name: str, field: dict[str, Any]) -> Parameter:
    kinds = [kind for kind in field.get("anyOf", [field]) if kind.get("type") != "null"]
    spelt = name.replace("_", "-")
    form = kinds[0].get("type")
    default = field.get("default")
    option = typer.Option(
        f"--{spelt}/--no-{spelt}" if form == "boolean" else f"--{spelt}",
        help=escape(field.get("description", "")),
        metavar=None if form == "boolean" else "|".join(map(_placeholder, kinds)),
        show_default=default is not None and str(default).lower(),
        rich_help_panel="Reading the file" if name in ReadOptions.model_fields else None,
    )
    kind: Any = {"boolean": bool | None, "array": list[str] | None}.get(form, str | None)
    return Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind, option])


def _placeholder(kind: dict[str, Any]) -> str:
    choices = [str(choice) for choice in kind.get("enum", [kind.get("const", "")])]
    if all(choice.isalnum() for choice in choices):
        return "|".join(choices)
    return _PLACEHOLDERS.get(kind.get("type", ""), "TEXT")
