"""How sure the weights are, from the objective's curvature at its optimum."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oddsmith.core.arrays import Floats, Ints, Mask
from oddsmith.core.dataset import Block, Dataset, total
from oddsmith.core.fit import Fit, FitProblem, objective_of
from oddsmith.core.losses import SQUARED
from oddsmith.core.objective import Objective
from oddsmith.core.scaling import Scaling
from oddsmith.core.solvers.curvature import Curvature

_Z_95 = 1.959963984540054
_WORST_CONDITION = 1e12
"""Past this, an inverse keeps fewer than four digits."""


@dataclass(frozen=True)
class Uncertainty:
    """The weights' joint normal distribution, in the user's units, the intercept first."""

    root: Floats
    """(outputs, terms, size): times its own transpose, the covariance."""
    fitted: Mask
    """(terms,): false for a constant column, and for an unwanted intercept."""
    freedom: float | None
    """For least squares, the residual degrees of freedom. Under 1, `root` means nothing."""

    def errors(self) -> Floats:
        """The standard errors (outputs, terms), NaN where there is no estimate."""
        return self._lengths(self.root)

    def errors_against_first(self) -> Floats:
        """The standard errors of each class's weights less the first class's."""
        return self._lengths(self.root - self.root[0])

    def _lengths(self, root: Floats) -> Floats:
        lengths = np.hypot.reduce(root, axis=2, initial=0)  # A variance itself may overflow.
        return np.where(self.fitted, lengths, np.nan)


def uncertainty(
    data: Dataset[Block], problem: FitProblem, fit: Fit, level_sets: Sequence[Ints], robust: bool
) -> Uncertainty | None:
    """Estimate the weights' covariance in one Hessian pass. None where they are not unique.

    With a penalty, this is Laplace's approximation to the posterior. Each of `level_sets` holds
    indicators that add up to the intercept: the data tell only how their weights differ.
    """
    scaling = Scaling.of(fit.columns, problem.standardized, problem.intercept, problem.l2)
    objective = objective_of(data, fit.extent, fit.columns, scaling, problem)
    weights = scaling.from_user(fit.coefficients, fit.intercepts)
    curvature = Curvature.of(objective.hessian(weights))
    if not curvature.values[-1] < _WORST_CONDITION * curvature.values[0]:
        return None
    root = curvature.scale[:, None] * curvature.vectors / np.sqrt(curvature.values)
    variance, freedom = 1 / objective.weight, None
    if robust:  # The sandwich: HC0, or for least squares HC1.
        values, vectors = np.linalg.eigh(_outer_gradients(objective, weights))
        root = root @ (root.T @ (vectors * np.sqrt(values.clip(0))))
        rows, fitted = fit.extent.rows, np.count_nonzero(scaling.inverse_scale)
        variance = rows / max(rows - int(fitted), 1) if problem.loss is SQUARED else 1
    elif problem.loss is SQUARED:
        # A weight costs one degree of freedom, less the share of it that the penalty decides.
        shrunk = (objective.ridge @ np.square(root).sum(axis=1)).item()
        freedom = objective.weight - objective.size + (shrunk if problem.l2 else round(shrunk))
        variance = 2 * fit.loss / max(freedom, 1)

    unit = scaling.inverse_scale * math.sqrt(variance)
    root = root.reshape(*objective.shape, -1) * unit[:, None]
    root[:, -1] -= scaling.centre @ root[:, :-1]
    # The served weights sum to zero over classes, and over a full set of levels.
    if problem.outputs > 1:
        root -= root.mean(axis=0)
    for levels in level_sets:
        shared = root[:, levels].mean(axis=1)
        root[:, levels] -= shared[:, None]
        root[:, -1] += shared
    return Uncertainty(np.roll(root, 1, axis=1), np.roll(scaling.inverse_scale > 0, 1), freedom)


def _outer_gradients(objective: Objective, weights: Floats) -> Floats:
    """Sum the outer products of the rows' own gradients: (size, size)."""
    margin = objective.margins(weights)

    def sums(block: Block) -> Floats:
        slopes = objective.loss.terms(margin(block), block.y)[1] * block.weight / objective.weight
        x = objective.design(block.x if isinstance(block.x, np.ndarray) else block.x.toarray())
        gradients = (slopes.T[:, :, None] * x[:, None]).reshape(len(x), -1)
        return np.asarray(gradients.T @ gradients)

    return total(objective.data, sums)


def two_sided(statistics: Floats, freedom: float | None) -> Floats:
    """The p-values of z, or of t with so many degrees of freedom."""
    if freedom is None:
        return np.asarray(np.vectorize(math.erfc, [float])(np.abs(statistics) / math.sqrt(2)))
    from scipy.special import stdtr

    return np.asarray(2 * stdtr(freedom, -np.abs(statistics)))


def reach_of_95(freedom: float | None) -> float:
    """How many standard errors a 95% interval reaches to either side."""
    if freedom is None:
        return _Z_95
    from scipy.special import stdtrit

    return float(stdtrit(freedom, 0.975))
