"""The kinds of term that a model file stores as JSON, told apart by their `kind`."""

from typing import Annotated, TypeAlias

from pydantic import Field

from oddsmith.features.bins import Bins
from oddsmith.features.curve import Curve
from oddsmith.features.date_parts import Cycle, Trend
from oddsmith.features.free_text import Text
from oddsmith.features.number_terms import Line
from oddsmith.features.pair import Pair

KINDS = Line | Curve | Bins | Trend | Cycle | Text | Pair
StoredTerm: TypeAlias = Annotated[KINDS, Field(discriminator="kind")]
