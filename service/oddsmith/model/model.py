"""A fitted model."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property

import numpy as np

from oddsmith.columns.levels import Levels
from oddsmith.columns.matching import Match, match
from oddsmith.core.arrays import Floats, Matrix
from oddsmith.errors import InvalidError
from oddsmith.features.encoder import Encoder
from oddsmith.limits import MAX_LISTED_WEIGHTS
from oddsmith.model.figures import Figures
from oddsmith.readers.faults import two_classes_only
from oddsmith.readers.table import Known, Table
from oddsmith.schemas.replies import LeftOut, ModelInfo

_LARGEST_MARGIN = 1e300
_BYTES_PER_NAME = 200


@dataclass(frozen=True, eq=False)
class FittedModel:
    record: ModelInfo
    """All that does not follow from the encoder and the weights."""
    encoder: Encoder
    coefficients: Floats
    """(outputs, the encoder's width)"""
    intercepts: Floats
    """(outputs,)"""
    feature_means: Floats | None = None
    """The average training row, where the encoder's means do not give it."""
    figures: Figures = field(default_factory=Figures)
    _bare_match: list[Match] = field(default_factory=list, init=False, repr=False)

    @property
    def id(self) -> str:
        return self.record.id

    @cached_property
    def classes(self) -> Levels | None:
        return None if self.record.classes is None else Levels(tuple(self.record.classes))

    @cached_property
    def known(self) -> Known:
        return self.encoder.layout.known(
            string_label=bool(self.classes and self.classes.are_strings)
        )

    def match(self, table: Table) -> Match:
        """Where unlabelled rows hold the inputs. For bare lists of them, that never changes."""
        if table.names or table.reading.format == "libsvm" or table.width != len(self.known.inputs):
            return match(self.encoder.layout, table, labelled=False)
        if not self._bare_match:
            self._bare_match.append(match(self.encoder.layout, table, labelled=False))
        return self._bare_match[0]

    @cached_property
    def nbytes(self) -> int:
        """Roughly the memory that it takes."""
        encoder = self.encoder
        names = len(encoder.layout.header or ()) + sum(each.width for each in encoder.categories)
        arrays = self.coefficients.nbytes + 6 * encoder.numbers.mean.nbytes + 4 * encoder.full_width
        arrays += sum(table.nbytes for table in self.figures.tables().values())
        return 20_000 + arrays + _BYTES_PER_NAME * names

    def info(self) -> ModelInfo:
        layout = self.encoder.layout
        listed = len(self.intercepts) * self.encoder.full_width <= MAX_LISTED_WEIGHTS
        left_out = [
            LeftOut(name=layout.names[at], reason=why) for at, why in layout.left_out.items()
        ]
        return self.record.model_copy(
            update={
                "reading": layout.reading,
                "columns": self.encoder.columns() if listed or not layout.sparse else None,
                "left_out": left_out,
                "feature_names": self.encoder.feature_names() if listed else None,
                "coefficients": self.encoder.in_full(self.coefficients).tolist()
                if listed
                else None,
                "intercepts": self.intercepts.tolist(),
            }
        )

    def renamed(self, model_id: str, created_at: datetime) -> "FittedModel":
        record = self.record.model_copy(update={"id": model_id, "created_at": created_at})
        return replace(self, record=record)

    def threshold(self, wanted: float | None) -> float | None:
        """The threshold to apply: None unless there are two classes."""
        if wanted is None or self.record.threshold is not None:
            return self.record.threshold if wanted is None else wanted
        if self.classes:
            raise two_classes_only("`threshold`", len(self.classes))
        raise InvalidError(
            "inapplicable_option", "`threshold` does not apply to regression. Drop it."
        )

    @cached_property
    def safe_range(self) -> tuple[Floats, Floats]:
        """For a plain encoder: between these a value is not far out, and overflows no score."""
        numbers = self.encoder.numbers
        largest = max(
            1.0, float(np.abs(self.coefficients).max()), float(np.abs(self.intercepts).max())
        )
        reach = 1e100 if largest < 1e100 else -1
        return np.maximum(numbers.floor, -reach), np.minimum(numbers.ceiling, reach)

    def margin(self, x: Matrix) -> Floats:
        """(outputs, rows). It is not finite only where a row's features or prediction cannot be."""
        with np.errstate(over="ignore", invalid="ignore"):
            margin = self.products(x) + self.intercepts[:, None]
            usual = np.abs(margin) <= _LARGEST_MARGIN
            if self.classes and np.count_nonzero(usual) < usual.size:
                # So far out only the direction matters, and a shrunken row has the same one.
                far = np.flatnonzero(~usual.all(axis=0))
                margin[:, far] = self.products(x[far] * (1 / _LARGEST_MARGIN)) * 1e100
        return margin

    def products(self, x: Matrix) -> Floats:
        # A matrix product rounds a row differently in batches of different sizes.
        products: Floats = (
            np.vecdot(np.ascontiguousarray(x), self.coefficients[:, None])
            if isinstance(x, np.ndarray)
            else np.array([x @ weights for weights in self.coefficients])
        )
        return products
