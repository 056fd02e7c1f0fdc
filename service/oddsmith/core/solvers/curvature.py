"""Solving with a Hessian that may be singular."""

from dataclasses import dataclass

import numpy as np

from oddsmith.core.arrays import Floats, Mask

_FLAT = 1e-14
"""Below this share of the largest curvature, a curvature is lost in rounding."""


@dataclass(frozen=True)
class Curvature:
    """The eigendecomposition of a positive semi-definite matrix, scaled to a unit diagonal."""

    scale: Floats
    values: Floats
    vectors: Floats
    flat: Mask
    """Which eigenvalues were too small to trust, and have been raised."""

    @classmethod
    def of(cls, matrix: Floats) -> "Curvature":
        scale = 1 / np.sqrt(np.maximum(np.diag(matrix), 1e-100))
        values, vectors = np.linalg.eigh(matrix * scale * scale[:, None])
        floor = _FLAT * max(values[-1], 1)
        return cls(scale, np.maximum(values, floor), vectors, values < floor)

    def solve(self, gradient: Floats, noise: float = 0) -> Floats:
        """Multiply a gradient by the inverse matrix, an output at a time if that is its size.

        A slope under `noise` in a flat direction is rounding, which is not followed.
        """
        along = (gradient.reshape(-1, len(self.scale)) * self.scale) @ self.vectors
        along[self.flat & (np.abs(along) < noise)] = 0
        step: Floats = (along / self.values) @ self.vectors.T * self.scale
        return step.reshape(gradient.shape)

    @property
    def entangled(self) -> Mask:
        """The coordinates that take part in a flat direction."""
        result: Mask = np.square(self.vectors[:, self.flat]).sum(axis=1) > 1e-8
        return result
