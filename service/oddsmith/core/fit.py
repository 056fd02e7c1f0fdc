"""From blocks to weights in the user's units, with an honest account of how the fit ended."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Literal

import numpy as np

from oddsmith.core.arrays import Floats, Mask
from oddsmith.core.curvature import Curvature
from oddsmith.core.dataset import Block, Dataset
from oddsmith.core.losses import SQUARED, Loss
from oddsmith.core.moments import Moments, moments
from oddsmith.core.objective import Objective, Point
from oddsmith.core.scaling import Scaling
from oddsmith.core.separation import NEARLY_FLAT, is_separable
from oddsmith.core.solvers import FEW_WEIGHTS, Step, gradient_descent, lbfgs, newton
from oddsmith.core.strategy import Extent, Solver, automatic, bought_when_due
from oddsmith.errors import InvalidError

Ending = Literal["optimum", "separable", "tolerance", "iterations", "stalled"]

AT_THE_OPTIMUM = 1e-6
_FULL_PRECISION = 1e-20
_ENOUGH_ITERATIONS = {"gd": 100_000, "lbfgs": 10_000, "newton": 200, "direct": 1}
_PATIENCE = 20
_CRAWLING = 1_000
_HISTORY_LENGTH = 256


@dataclass(frozen=True)
class Problem:
    """What to minimise."""

    loss: Loss
    outputs: int
    standardized: Mask
    """The features that are penalised, and stepped on, at unit variance."""
    l2: float
    intercept: bool = True


@dataclass(frozen=True)
class Method:
    """How to minimise it."""

    solver: Literal["auto", "gd", "lbfgs", "newton"] = "auto"
    learning_rate: float | None = None
    max_iterations: int | None = None
    tolerance: float | None = None
    init: Literal["zeros", "ones"] = "zeros"


@dataclass
class History:
    """The loss at the first and the last iteration, and at evenly spaced ones between."""

    losses: dict[int, float] = field(default_factory=dict)
    stride: int = 1

    def add(self, iteration: int, loss: float) -> None:
        if (iteration - 1) % self.stride:
            del self.losses[iteration - 1]
        if len(self.losses) == _HISTORY_LENGTH:
            self.stride *= 2
            self.losses = {at: old for at, old in self.losses.items() if at % self.stride == 0}
        self.losses[iteration] = loss


@dataclass(frozen=True)
class Fit:
    coefficients: Floats
    """(outputs, features)"""
    intercepts: Floats
    solver: Solver
    method: Method
    """With its defaults filled in."""
    ending: Ending
    iterations: int
    loss: float
    objective: float
    history: dict[int, float]
    columns: Moments
    redundant: Mask
    """The features that others determine. Looked for only where there is no penalty."""


def fit(
    data: Dataset[Block],
    problem: Problem,
    method: Method,
    progress: Callable[[int, float], None] = lambda iteration, loss: None,
) -> Fit:
    """Minimise `weighted mean loss + l2/2 * |w|^2`."""
    extent = Extent.of(data)
    columns = data.reduce(lambda block: moments(block.x, block.weight), Moments.merge)
    scaling = Scaling.of(columns, problem.standardized, problem.intercept, problem.l2)
    objective = _objective(data, extent, columns, scaling, problem)
    start = _start(objective, method)
    solver, steps = _solver(objective, start, extent, method)
    usual = _FULL_PRECISION if objective.size <= FEW_WEIGHTS else AT_THE_OPTIMUM
    tolerance = usual if method.tolerance is None else method.tolerance
    limit = method.max_iterations or _ENOUGH_ITERATIONS[solver]

    history = History()

    def watched() -> Iterator[Step]:
        for iteration, step in enumerate(islice(steps, limit + 1)):
            if not math.isfinite(step.point.value):
                raise _blown_up(method, "is no longer finite")
            history.add(iteration, step.point.loss)
            progress(iteration, step.point.loss)
            yield step

    point, ending = _run(objective, watched(), tolerance, patient=method.learning_rate is not None)
    iterations = max(history.losses)
    if ending == "iterations" and iterations < limit:
        ending = "stalled"
    if problem.loss.convex and point.value > start.value * (1 + 1e-9):
        raise _blown_up(method, f"rose from {start.value:.4g} to {point.value:.4g}")
    coefficients, intercepts = _in_user_units(scaling, point.weights, problem)
    return Fit(
        coefficients,
        intercepts,
        solver,
        replace(method, max_iterations=limit, tolerance=tolerance),
        ending,
        iterations,
        point.loss,
        point.value,
        history.losses,
        columns,
        _redundant(objective),
    )


def _objective(
    data: Dataset[Block], extent: Extent, columns: Moments, scaling: Scaling, problem: Problem
) -> Objective:
    """Centring in the algebra cancels digits, so columns far from zero are centred in a copy."""
    far = np.abs(scaling.centre) * scaling.gain[:-1] > (10 if extent.sparse else 1e3)
    if far.any():
        shift = np.where(far, scaling.centre, 0)
        data = data.map(lambda block: _shifted(block, shift))
        scaling = replace(
            scaling, centre=scaling.centre - shift, stated_centre=scaling.stated_centre - shift
        )
    return Objective(data, float(columns.total), problem.loss, problem.outputs, scaling, problem.l2)


def _shifted(block: Block, shift: Floats) -> Block:
    if isinstance(block.x, np.ndarray):
        return replace(block, x=block.x - shift)
    from scipy.sparse import csr_array

    return replace(
        block, x=block.x - csr_array(np.ones((len(block.y), 1))) @ csr_array(shift[None])
    )


def _start(objective: Objective, method: Method) -> Point:
    if method.init == "zeros":
        return objective.origin
    return objective.at(objective.scaling.from_stated(np.ones(objective.shape)))


def _solver(
    objective: Objective, start: Point, extent: Extent, method: Method
) -> tuple[Solver, Iterator[Step]]:
    solver: Solver
    if method.solver == "gd" or method.learning_rate is not None:
        solver, steps = "gd", gradient_descent(objective, start, method.learning_rate)
    elif objective.loss.convex and start.value > objective.origin.value:
        # Far out there is no curvature to go by, and the origin is a lower point.
        solver, rest = _solver(objective, objective.origin, extent, replace(method, tolerance=None))
        steps = _after(start, rest)
    elif method.solver == "newton":
        solver, steps = "newton", newton(objective, start)
    elif method.solver == "lbfgs":
        solver, steps = "lbfgs", lbfgs(objective, start, bought_when_due(objective, extent))
    else:
        solver, steps = automatic(objective, start, extent)
    return solver, _endless(steps) if method.tolerance == 0 else steps


def _after(start: Point, steps: Iterator[Step]) -> Iterator[Step]:
    """The first iteration begins at the origin, but is counted from `start`."""
    yield Step(start, math.inf)
    origin = next(steps)
    yield next(steps, origin)
    yield from steps


def _endless(steps: Iterator[Step]) -> Iterator[Step]:
    """A solver that finds no lower point stays where it is."""
    for step in steps:
        yield step
    while True:
        yield step


def _run(
    objective: Objective, steps: Iterator[Step], tolerance: float, patient: bool
) -> tuple[Point, Ending]:
    """Take steps until the gap is small, the steps run out, or they have stopped helping."""
    # A perfect fit has an optimum of 0, from which no distance is relatively small.
    floor = 1e-28 * objective.origin.value
    may_separate = objective.l2 == 0 and objective.loss is not SQUARED
    lowest_value = lowest_gap = math.inf
    idle = 0
    ending: Ending = "iterations"
    for iteration, step in enumerate(steps):
        if tolerance == 0:
            continue
        crawling = iteration == _CRAWLING and objective.size <= FEW_WEIGHTS
        if may_separate and (crawling or min(step.gap, step.point.value) <= NEARLY_FLAT):
            if is_separable(objective, step.point):
                return step.point, "separable"
            may_separate = False
        if step.gap <= tolerance * step.point.value + floor:
            ending = "tolerance"
            break
        idle = 0 if step.point.value < lowest_value or step.gap < lowest_gap else idle + 1
        lowest_value, lowest_gap = min(lowest_value, step.point.value), min(lowest_gap, step.gap)
        if idle > _PATIENCE and not patient:
            break
    if may_separate and is_separable(objective, step.point):
        return step.point, "separable"
    if not objective.loss.convex and step.point.value > objective.origin.value * (1 + 1e-9):
        return step.point, "iterations"  # A plateau is flat, but it is no optimum.
    close = step.gap <= AT_THE_OPTIMUM * step.point.value + 1e6 * floor
    return step.point, "optimum" if close else ending


def _blown_up(method: Method, symptom: str) -> InvalidError:
    if method.learning_rate is None:
        return InvalidError(
            "diverged",
            f"The loss {symptom}: the numbers are too large. Rescale them, or use `init=zeros`.",
        )
    return InvalidError(
        "diverged",
        f"The loss {symptom}: `learning_rate={method.learning_rate:g}` is too large for these "
        "columns. Lower it, use `standardize=true`, or leave it out for a line search.",
    )


def _in_user_units(scaling: Scaling, weights: Floats, problem: Problem) -> tuple[Floats, Floats]:
    with np.errstate(all="ignore"):
        coefficients, intercepts = scaling.to_user(weights)
    if not (np.isfinite(coefficients).all() and np.isfinite(intercepts).all()):
        raise _blown_up(Method(), "needs weights that no float can hold")
    if problem.outputs > 1:
        intercepts = intercepts - intercepts.mean()
        if problem.l2 == 0:
            coefficients = coefficients - coefficients.mean(axis=0)
    return coefficients + 0.0, intercepts + 0.0  # Adding 0 turns -0 into 0.


def _redundant(objective: Objective) -> Mask:
    width = objective.shape[1]
    if objective.l2 > 0 or width > FEW_WEIGHTS:
        return np.zeros(width - 1, bool)
    return Curvature.of(objective.gram() + np.diag(objective.ridge)).entangled[:-1]
