"""The penalised mean loss and its derivatives. Solvers see this, and never the data."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np

from oddsmith.core.arrays import Floats, Matrix
from oddsmith.core.dataset import Block, Dataset, add_each, total
from oddsmith.core.losses import Loss, probabilities
from oddsmith.core.scaling import Scaling


@dataclass(frozen=True)
class Point:
    """Weights, with all that one pass over the data tells of them."""

    weights: Floats
    value: float
    loss: float
    gradient: Floats


@dataclass(frozen=True)
class Objective:
    data: Dataset[Block]
    weight: float
    """The weight of all rows."""
    loss: Loss
    outputs: int
    scaling: Scaling
    l2: float

    @property
    def shape(self) -> tuple[int, int]:
        return self.outputs, len(self.scaling.gain)

    @property
    def size(self) -> int:
        return self.outputs * len(self.scaling.gain)

    @cached_property
    def ridge(self) -> Floats:
        """The penalty's curvature on each weight. It pins those that are out of the fit at 0."""
        ridge = np.append(np.square(np.sqrt(self.l2) * self.scaling.stated_ratio), 0)
        return np.where(self.scaling.gain > 0, ridge, 1)

    @cached_property
    def origin(self) -> Point:
        return self.at(np.zeros(self.shape))

    def on(self, data: Dataset[Block]) -> "Objective":
        """The same objective, estimated from a fairly weighted sample."""
        return replace(self, data=data)

    def margins(self, weights: Floats) -> Callable[[Block], Floats]:
        """The function from a block to its margin (outputs, rows)."""
        coefficients, intercepts = self.scaling.to_user(weights)
        return lambda block: margin_of(block.x, coefficients, intercepts)

    def at(self, weights: Floats) -> Point:
        """One pass. A step too far gives a value that is not finite, and no warning."""

        @np.errstate(all="ignore")
        def sums(block: Block) -> tuple[float, Floats, Floats]:
            losses, slopes = self.loss.terms(margin(block), block.y)
            share = block.weight / self.weight
            slopes *= share
            return float(losses @ share), slopes @ block.x, slopes.sum(axis=1)

        with np.errstate(all="ignore"):
            margin = self.margins(weights)
            loss, raw, pull = self.data.reduce(sums, add_each)
            centred = np.column_stack([raw - np.outer(pull, self.scaling.centre), pull])
            penalty = self.ridge * weights
            value = loss + np.vdot(penalty, weights) / 2
            return Point(weights, float(value), float(loss), centred * self.scaling.gain + penalty)

    def hessian(self, weights: Floats) -> Floats:
        """(size, size), over the flattened weights."""
        if self.outputs == 1:
            return self.shared_hessian(weights)
        margin = self.margins(weights)
        classes, width = self.shape

        def sums(block: Block) -> Floats:
            chance = probabilities(margin(block))
            gram = self._gram(block)
            result = np.empty((classes, width, classes, width))
            for a, b in combinations_with_replacement(range(classes), 2):
                part = gram(chance[a] * (1 - chance[a] if a == b else chance[b]))
                result[a, :, b] = result[b, :, a] = part if a == b else -part
            return result.reshape(self.size, self.size)

        hessian = total(self.data, sums)
        # A shift of every class alike changes nothing, and the gradient never points that way.
        # Curvature there alters no step, and makes the matrix invertible.
        typical = np.diag(hessian).reshape(self.shape).mean(axis=0)
        shift = np.kron(
            np.full((classes, classes), 1 / classes), np.diag(typical * (self.ridge == 0))
        )
        result: Floats = hessian + shift + np.diag(np.tile(self.ridge, classes))
        return result

    def shared_hessian(self, weights: Floats) -> Floats:
        """(width, width): the mean over the outputs of each one's own Hessian."""
        margin = self.margins(weights)
        hessian = total(
            self.data,
            lambda block: self._gram(block)(self.loss.curvature(margin(block)).mean(axis=0)),
        )
        return hessian + np.diag(self.ridge)

    def gram(self) -> Floats:
        """(width, width): the mean outer product of the scaled rows."""
        return total(self.data, lambda block: self._gram(block)(np.ones(len(block.y))))

    def design(self, x: Floats) -> Floats:
        """Dense rows as solvers see them: (rows, width)."""
        design = np.ones((len(x), self.shape[1]))
        np.subtract(x, self.scaling.centre, out=design[:, :-1])
        design *= self.scaling.gain
        return design

    def _gram(self, block: Block) -> Callable[[Floats], Floats]:
        """The function from each row's curvature to the block's sum of outer products."""
        share = block.weight / self.weight
        x = block.x
        if isinstance(x, np.ndarray):
            design = self.design(x)

            def dense(curvature: Floats) -> Floats:
                root = design * np.sqrt(share * curvature)[:, None]
                result: Floats = root.T @ root
                return result

            return dense

        gain = self.scaling.gain
        scaled = x.multiply(gain[:-1]).tocsr()
        centre = np.append(self.scaling.centre * gain[:-1], 0)

        def sparse(curvature: Floats) -> Floats:
            row = share * curvature
            edge = np.append(row @ scaled, row.sum() * gain[-1])
            result = np.empty((len(gain), len(gain)))
            result[:-1, :-1] = (scaled.T @ scaled.multiply(row[:, None])).toarray()
            result[-1] = result[:, -1] = edge * gain[-1]
            result -= np.outer(edge, centre) + np.outer(centre, edge - row.sum() * centre)
            return result

        return sparse


def margin_of(x: Matrix, coefficients: Floats, intercepts: Floats) -> Floats:
    """(outputs, rows)"""
    margin: Floats = coefficients @ x.T
    margin += intercepts[:, None]
    return margin
