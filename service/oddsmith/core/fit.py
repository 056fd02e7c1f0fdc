"""From blocks to weights in the user's units, with an honest account of how the fit ended."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np

from oddsmith.core.arrays import Floats, Mask
from oddsmith.core.curvature import Curvature
from oddsmith.core.dataset import Block, Dataset
from oddsmith.core.losses import SQUARED, Loss
from oddsmith.core.moments import Moments, moments
from oddsmith.core.objective import Objective
from oddsmith.core.preconditioning import Extent
from oddsmith.core.scaling import Scaling
from oddsmith.core.solvers import FEW_WEIGHTS, Step
from oddsmith.core.stopping import Ending, run
from oddsmith.core.strategy import Method, Solver, plan
from oddsmith.errors import InvalidError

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
    extent = Extent.of(data, 1 if problem.loss is SQUARED else max(2, problem.outputs))
    columns = data.reduce(lambda block: moments(block.x, block.weight), Moments.merge)
    scaling = Scaling.of(columns, problem.standardized, problem.intercept, problem.l2)
    objective = _objective(data, extent, columns, scaling, problem)
    planned = plan(objective, extent, method)
    limit = planned.max_iterations
    history, first = History(), math.inf

    def watched() -> Iterator[Step]:
        nonlocal first
        for iteration, step in enumerate(islice(planned.steps, limit + 1)):
            if not math.isfinite(step.point.value):
                raise _blown_up(method, "is no longer finite")
            history.add(iteration, step.point.loss)
            first = step.point.value if iteration == 0 else first
            progress(iteration, step.point.loss)
            yield step

    may_separate = problem.l2 == 0 and problem.loss is not SQUARED
    patient = method.learning_rate is not None
    point, ending = run(objective, watched(), planned.tolerance, may_separate, patient)
    iterations = max(history.losses)
    if ending == "iterations" and iterations < limit:
        ending = "stalled"
    if problem.loss.convex and point.value > first * (1 + 1e-9):
        raise _blown_up(method, f"rose from {first:.4g} to {point.value:.4g}")
    coefficients, intercepts = _in_user_units(scaling, point.weights, problem)
    return Fit(
        coefficients,
        intercepts,
        planned.solver,
        replace(method, max_iterations=limit, tolerance=planned.tolerance),
        ending,
        iterations,
        point.loss,
        point.value,
        history.losses,
        columns,
        _redundant(objective, problem.l2),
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
    return Objective(
        data,
        float(columns.total),
        problem.loss,
        problem.outputs,
        scaling,
        scaling.ridge(problem.l2),
    )


def _shifted(block: Block, shift: Floats) -> Block:
    if isinstance(block.x, np.ndarray):
        return replace(block, x=block.x - shift)
    from scipy.sparse import csr_array

    return replace(
        block, x=block.x - csr_array(np.ones((len(block.y), 1))) @ csr_array(shift[None])
    )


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


def _redundant(objective: Objective, l2: float) -> Mask:
    width = objective.shape[1]
    if l2 > 0 or width > FEW_WEIGHTS:
        return np.zeros(width - 1, bool)
    return Curvature.of(objective.gram() + np.diag(objective.ridge)).entangled[:-1]
