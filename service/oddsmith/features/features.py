"""Which of an encoder's features belong to which column."""

import numpy as np

from oddsmith.core.arrays import Ints
from oddsmith.features.encoder import Encoder


def number_features(encoder: Encoder) -> Ints:
    """The feature of each numeric input. Products are not among them."""
    return np.flatnonzero(encoder.is_numeric)[: len(encoder.numbers.mean)]


def category_features(encoder: Encoder) -> list[Ints]:
    """The indicators of each category."""
    if not encoder.categories:
        return []
    ends = np.cumsum([category.width for category in encoder.categories])
    return np.split(np.flatnonzero(~encoder.is_numeric), ends[:-1])


def number_name(encoder: Encoder, place: int) -> str:
    """Of the numeric input at this place in `encoder.numbers`."""
    layout, used = encoder.layout, encoder.used
    return layout.names[int(used.places[place]) + 1 if used else layout.number_columns[place]]
