"""Which solver to run, from where, and when curvature is worth its price."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal

import numpy as np

from oddsmith.core.arrays import Floats
from oddsmith.core.curvature import Curvature
from oddsmith.core.dataset import Block, Dataset, add_each, sample, total
from oddsmith.core.least_squares import least_squares
from oddsmith.core.losses import SQUARED
from oddsmith.core.objective import Objective, Point
from oddsmith.core.solvers import FEW_WEIGHTS, Preconditioner, Step, lbfgs, newton

Solver = Literal["gd", "lbfgs", "newton", "direct"]

_WIDEST_MATRIX = 2_000
_SAMPLE_ROWS_PER_WEIGHT = 400
_LEAST_SAMPLE = 10_000
_MATRIX_SPEEDUP = 20
"""About how many times faster a matrix product does its sums than a pass over the data."""


@dataclass(frozen=True)
class Extent:
    """The size of a dataset."""

    rows: int
    entries: int
    sparse: bool

    @classmethod
    def of(cls, data: Dataset[Block]) -> "Extent":
        rows, entries, sparse = data.reduce(
            lambda block: (len(block.y), block.x.size, not isinstance(block.x, np.ndarray)),
            add_each,
        )
        return cls(rows, entries, bool(sparse))


def automatic(objective: Objective, start: Point, extent: Extent) -> tuple[Solver, Iterator[Step]]:
    """The solver that suits the problem's shape."""
    if objective.loss is SQUARED and not extent.sparse and objective.size <= _WIDEST_MATRIX:
        return "direct", _direct(objective, start)
    if objective.size > FEW_WEIGHTS or not objective.loss.convex:
        return "lbfgs", lbfgs(objective, start, bought_when_due(objective, extent))
    wanted = max(_LEAST_SAMPLE, _SAMPLE_ROWS_PER_WEIGHT * objective.size)
    if extent.rows >= 4 * wanted and (steps := _from_a_sample(objective, start, extent, wanted)):
        return "lbfgs", steps
    return "newton", newton(objective, start)


def bought_when_due(objective: Objective, extent: Extent) -> Preconditioner:
    """Compute a Hessian once the passes made have cost as much as it will, and at each doubling.

    An easy problem ends before it pays for one, and a hard one wastes at most half its time.
    """
    outputs, width = objective.shape
    whole = objective.size <= FEW_WEIGHTS
    order = objective.size if whole else width
    per_row = extent.entries / extent.rows + 1
    products = extent.rows * (per_row * order / width) ** 2
    if not extent.sparse:
        products /= _MATRIX_SPEEDUP
    price = (products + 10 * order**3 / _MATRIX_SPEEDUP) / (extent.rows * per_row * outputs)
    due = max(3, price)

    def preconditioner(iteration: int, point: Point) -> Curvature | None:
        nonlocal due
        if order > _WIDEST_MATRIX or iteration < due:
            return None
        due *= 2
        hessian = objective.hessian if whole else objective.shared_hessian
        return Curvature.of(hessian(point.weights))

    return preconditioner


def _direct(objective: Objective, start: Point) -> Iterator[Step]:
    yield Step(start, np.inf)
    yield Step(objective.at(least_squares(objective)), 0)


def _from_a_sample(
    objective: Objective, start: Point, extent: Extent, wanted: int
) -> Iterator[Step] | None:
    """Newton on a sample, then L-BFGS on all rows from the sample's answer and Hessian.

    None where the sample misleads, as it may when it lacks a rare category.
    """
    rough = objective.on(_stratified_sample(objective, extent, wanted))
    steps = islice(newton(rough, rough.origin), 15)
    guess = next((step.point for step in steps if step.gap < 1e-5 * step.point.value), None)
    if guess is None:
        return None
    curvature = Curvature.of(rough.hessian(guess.weights))
    warm = objective.at(guess.weights)
    if curvature.flat.any() or not warm.value < start.value:
        return None

    def preconditioner(iteration: int, point: Point) -> Curvature | None:
        if iteration == 0:
            return curvature
        # A good sample needs fewer passes than this.
        return Curvature.of(objective.hessian(point.weights)) if iteration % 10 == 0 else None

    def all_steps() -> Iterator[Step]:
        yield Step(start, np.inf)
        yield from lbfgs(objective, warm, preconditioner)

    return all_steps()


def _stratified_sample(objective: Objective, extent: Extent, wanted: int) -> Dataset[Block]:
    """An equal number of rows from each class, so that a rare one is there whole."""
    if objective.loss is SQUARED:
        return sample(objective.data, lambda block: np.full(len(block.y), wanted / extent.rows))
    classes = max(2, objective.outputs)
    sizes = total(objective.data, lambda block: np.bincount(block.y, minlength=classes))
    rates: Floats = np.minimum(1, wanted / classes / np.maximum(sizes, 1))
    return sample(objective.data, lambda block: rates[block.y])
