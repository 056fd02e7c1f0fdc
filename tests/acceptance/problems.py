"""Seeded random problems: correlated columns, off centre and of unequal scale."""

import numpy as np
from scipy.special import softmax

CLASS_COUNTS = {"binary": 2, "softmax": 4}


def draw(kind, seed, rows=400, columns=4):
    """Features and noisy labels for `binary`, `softmax` or `regression`."""
    random = np.random.default_rng(seed)
    plain = random.normal(size=(rows, columns)) + 0.5 * random.normal(size=(rows, 1))
    features = (plain + random.uniform(-1, 1, columns)) * random.uniform(0.3, 5, columns)
    if kind == "regression":
        return features, 3 + plain @ random.normal(size=columns) + random.normal(size=rows)
    count = CLASS_COUNTS[kind]
    scores = plain @ random.normal(0, 0.6, (columns, count)) + np.linspace(0.5, -0.5, count)
    return features, random.multinomial(1, softmax(scores, axis=1)).argmax(axis=1)
