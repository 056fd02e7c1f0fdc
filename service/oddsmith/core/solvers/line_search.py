"""How far to go along a direction."""

import math

import numpy as np

from oddsmith.core.arrays import Floats
from oddsmith.core.objective import Objective, Point

_ENOUGH_DECREASE = 1e-4
_ENOUGH_FLATTENING = 0.9
_TRIALS = 50


def line_search(
    objective: Objective, start: Point, direction: Floats, step: float = 1.0
) -> Point | None:
    """A point that meets Wolfe's conditions, else any lower one, else None."""
    slope = float(np.vdot(start.gradient, direction))
    if not slope < 0:
        return None
    short, long = 0.0, math.inf
    best = None
    for _ in range(_TRIALS):
        trial = objective.at(start.weights + step * direction)
        trial_slope = float(np.vdot(trial.gradient, direction))
        rise = trial.value - start.value
        # Near the optimum the decrease is lost in rounding, but the slope still tells.
        if not (
            rise <= _ENOUGH_DECREASE * step * slope
            or (rise <= objective.rounding * start.value and trial_slope <= -0.8 * slope)
        ):
            long = step
        elif trial_slope < _ENOUGH_FLATTENING * slope:
            short, best = step, trial
        else:
            return trial
        if long == math.inf:
            step *= 4
        elif short:
            step = (short + long) / 2
        else:
            step *= _shrinkage(rise, step * slope)
    return best


def _shrinkage(rise: float, promised: float) -> float:
    """The factor that takes a failed step to the bottom of the parabola through start and trial."""
    if not promised < rise < math.inf:
        return 0.1
    return min(max(promised / (2 * (promised - rise)), 0.01), 0.5)
