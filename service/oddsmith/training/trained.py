"""A finished fit with all that went into it: what warnings, inference and figures are made from."""

from dataclasses import dataclass
from functools import cached_property

from oddsmith.columns.table_schema import Records, TableSchema
from oddsmith.core.arrays import Floats
from oddsmith.core.dataset import Block, Dataset
from oddsmith.core.fit import Fit, FitProblem
from oddsmith.model.evaluate import Tally
from oddsmith.model.model import FittedModel
from oddsmith.schemas.options import TrainOptions
from oddsmith.training.tallies import tally_of


@dataclass(frozen=True)
class Trained:
    model: FittedModel
    options: TrainOptions
    """As resolved: the penalties are numbers."""
    schema: TableSchema
    records: Dataset[Records]
    """The rows that were fitted."""
    data: Dataset[Block]
    """The same rows encoded, weighted by their frequencies alone."""
    class_factors: Floats | None
    """What `class_weight` multiplied each class's weights by."""
    problem: FitProblem
    fit: Fit
    validation: Tally | None
    """Of the held-out or out-of-fold rows."""

    @cached_property
    def training(self) -> Tally:
        """Of the rows that were fitted."""
        return tally_of(self.model, self.data)
