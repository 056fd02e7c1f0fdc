"""Least squares by QR, block by block: unlike the normal equations, it squares no rounding."""

import numpy as np

from oddsmith.core.arrays import Floats
from oddsmith.core.dataset import Block
from oddsmith.core.objective import Objective


def least_squares(objective: Objective) -> Floats:
    """The optimal weights (1, width) for dense blocks; the shortest, where many are optimal."""
    width = objective.shape[1]

    def shorten(rows: Floats) -> Floats:
        return np.asarray(np.linalg.qr(rows, mode="r")) if len(rows) > 3 * width else rows

    def factor(block: Block) -> Floats:
        rows = np.column_stack([objective.design(np.asarray(block.x)), block.y])
        rows *= np.sqrt(block.weight / objective.weight)[:, None]
        return shorten(rows)

    rows = objective.data.reduce(factor, lambda upper, lower: shorten(np.vstack([upper, lower])))
    penalty = np.column_stack([np.diag(np.sqrt(objective.ridge)), np.zeros(width)])
    system = np.vstack([rows, penalty[objective.ridge > 0]])
    return np.atleast_2d(np.linalg.lstsq(system[:, :-1], system[:, -1], rcond=1e-13)[0])
