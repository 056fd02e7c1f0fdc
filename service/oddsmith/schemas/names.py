"""What model ids and aliases look like. Both become file names, so both are kept plain."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

MODEL_ID = re.compile(r"[0-9a-f]{32}")
ALIAS = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")


def _not_an_id(name: str) -> str:
    if MODEL_ID.fullmatch(name):
        raise ValueError("an alias must not look like a model id")
    return name


AliasName = Annotated[str, Field(pattern=f"^{ALIAS.pattern}$"), AfterValidator(_not_an_id)]
