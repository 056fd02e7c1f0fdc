"""Columns that give the label away, repeat other columns, or separate the classes."""

import math
from collections.abc import Iterator

import numpy as np

from oddsmith.core.arrays import Floats, Ints, Mask, Matrix
from oddsmith.core.dataset import Block, collect, sample, stack, total
from oddsmith.core.moments import moments
from oddsmith.core.solvers.curvature import Curvature
from oddsmith.features.encoder import Encoder
from oddsmith.features.features import category_features, number_features, number_name
from oddsmith.training.diagnostics.baseline import Baseline, entropy
from oddsmith.training.trained import Trained

_SAMPLE_ROWS = 1_000
_SAMPLE_CELLS = 1 << 22
_FEWEST_ROWS = 20
_CLOSELY_EXAMINED = 20
"""Of many numeric columns, how many of those most related to the label are tried as leaks."""
_LEAK_ERRORS = 0.05
"""A leak leaves at most this share of the errors of guessing, every class counting alike."""
_LEAK_VARIANCE = 0.005
"""Or this share of a target's variance."""
_FALSE_ALARM = 1e-3
_MOST_COMPARED = 200
_INFLATION = 1e4
"""The variance inflation factor from which a column says nothing of its own."""


def screening_rows(trained: Trained, baseline: Baseline) -> Block:
    """All rows if they are few, else a sample with the classes as even as they allow."""
    encoder, sizes = trained.model.encoder, baseline.class_rows
    wanted = _SAMPLE_ROWS
    if not encoder.layout.sparse:
        wanted = min(wanted, _SAMPLE_CELLS // max(1, len(encoder.numbers.mean)))
    data = trained.data
    if baseline.rows > wanted:
        rates = np.minimum(1, max(wanted / len(sizes), _FEWEST_ROWS) / sizes)
        data = sample(
            data, lambda part: rates[part.y if len(sizes) > 1 else 0 * part.rows], is_small=True
        )
    parts = collect(data, lambda block: (block.x, block.y, block.weight, block.rows))
    x, *others = zip(*parts, strict=True)
    return Block(stack(x), *map(np.concatenate, others))


@np.errstate(all="ignore")
def leaks(trained: Trained, rows: Block) -> list[str]:
    """The columns that, each alone, all but determine the label."""
    encoder, classes = trained.model.encoder, len(trained.schema.classes or ())
    features = number_features(encoder)
    columns = len(features) + len(encoder.categories)
    if columns < 2:  # With nothing else to go by, a strong column is the point of the model.
        return []
    places = np.arange(len(features))
    if len(places) > _CLOSELY_EXAMINED:
        relation = np.nan_to_num(_relation(rows, classes)[features])
        places = np.sort(np.argpartition(-relation, _CLOSELY_EXAMINED)[:_CLOSELY_EXAMINED])
    found = []
    for place, x in zip(places.tolist(), _dense(rows.x, features[places]).T, strict=True):
        gaps = _gaps(encoder, place, x)
        if classes:
            leaked = _gives_class(_bands(x, gaps, rows.y), rows, classes, columns)
        else:
            leaked = _follows(x[~gaps], rows.y[~gaps]) and gaps.mean() < 0.5
        if leaked:
            found.append(number_name(encoder, place))
    for name, cells in _levels(encoder, rows.x):
        if _gives_class(cells, rows, classes, columns) if classes else _gives_target(cells, rows):
            found.append(name)
    return found


@np.errstate(all="ignore")
def repeats(trained: Trained, rows: Block) -> list[str]:
    """The numeric columns that others all but determine. The sample suggests; all rows decide."""
    encoder, columns = trained.model.encoder, trained.fit.columns
    features = number_features(encoder)
    # Sparse files spell a category out as columns, and few rows are redundant by chance.
    if encoder.layout.sparse or len(features) > min(_MOST_COMPARED, len(rows.y) / 2 - 1):
        return []
    centre = columns.mean * trained.problem.intercept
    scale = np.hypot(columns.deviation, columns.mean - centre)

    def gram(block: Block, chosen: Ints) -> Floats:
        x = (_dense(block.x, chosen) - centre[chosen]) / scale[chosen]
        return np.asarray(x.T @ x)

    places = np.flatnonzero(~columns.constant[features])
    places = places[_inflated(gram(rows, features[places]), _INFLATION / 10)]
    if len(places):
        whole = total(trained.data, lambda block: gram(block, features[places]))
        places = places[_inflated(whole, _INFLATION)]
    return [number_name(encoder, place) for place in places.tolist()]


def separators(trained: Trained) -> list[str]:
    """The columns of which some range, or some level, rules a class out."""
    encoder, classes = trained.model.encoder, len(trained.schema.classes or ())
    features = number_features(encoder)

    def peaks(block: Block) -> Floats:
        """(classes, 2, numbers): the greatest `x`, and the greatest `-x`."""
        result = np.full((classes, 2, len(features)), -np.inf)
        for own in np.unique(block.y):
            x = block.x[block.y == own]
            for side, peak in enumerate((x.max(axis=0), -x.min(axis=0))):
                result[own, side] = _dense(peak.reshape(1, -1), features)[0]
        return result

    highs = trained.data.reduce(peaks, lambda a, b: np.maximum(a, b))
    ranked = np.sort(highs, axis=0)
    others = np.where(highs == ranked[-1], ranked[-2], ranked[-1])
    if trained.problem.intercept:
        apart = highs <= -others[:, ::-1]
    else:
        apart = (highs <= 0) & (others[:, ::-1] <= 0)
    blamed = apart.any(axis=(0, 1)) & ~trained.fit.columns.constant[features]
    found = [number_name(encoder, place) for place in np.flatnonzero(blamed).tolist()]

    def pairs(block: Block) -> dict[str, set[int]]:
        levels = _levels(encoder, block.x)
        return {name: set(np.unique(cells * classes + block.y).tolist()) for name, cells in levels}

    seen = trained.data.reduce(pairs, lambda a, b: {name: a[name] | b[name] for name in a})
    return found + [
        name
        for name, met in seen.items()
        if len(met) < classes * len({pair // classes for pair in met})
    ]


def _dense(x: Matrix, features: Ints) -> Floats:
    return x[:, features] if isinstance(x, np.ndarray) else x.tocsr()[:, features].toarray()


def _levels(encoder: Encoder, x: Matrix) -> Iterator[tuple[str, Ints]]:
    """Each category's name, and a number for each row's level."""
    layout = encoder.layout
    for column, features in zip(layout.category_columns, category_features(encoder), strict=True):
        cells = x[:, features] @ np.arange(1, len(features) + 1)
        yield layout.names[column], cells.astype(np.intp)


def _gaps(encoder: Encoder, place: int, x: Floats) -> Mask:
    """The rows in which the mean stands in for a missing value."""
    fill, polynomial = encoder.numbers.mean[place], encoder.polynomial
    if polynomial:
        fill = (fill - polynomial.centre[place]) / polynomial.scale[place]
    return np.asarray((x == fill) & (encoder.numbers.missing[place] > 0))


def _relation(rows: Block, classes: int) -> Floats:
    """For each feature, how far it moves with the label, in its own standard deviations."""
    targets = (rows.y == np.arange(classes)[:, None]) * 1.0 if classes else rows.y[None]
    moves = (targets - targets.mean(axis=1, keepdims=True)) @ rows.x
    spread = moments(rows.x, np.ones(len(rows.y)))
    return np.where(spread.constant, 0, np.abs(moves).max(axis=0) / spread.deviation)


def _bands(x: Floats, gaps: Mask, y: Ints) -> Ints:
    """Cut a column where the classes would meet if it sorted them. Gaps are a band of their own."""
    present, own = x[~gaps], y[~gaps]
    sizes = np.bincount(own)
    ends = np.cumsum(sizes[np.argsort(np.bincount(own, present) / sizes)])
    cuts = np.sort(present)[ends[ends < len(present)]]
    # The value at a cut may be shared by many rows, so it too is a band.
    return np.where(gaps, 0, 1 + cuts.searchsorted(x, "left") + cuts.searchsorted(x, "right"))


def _gives_class(cells: Ints, rows: Block, classes: int, columns: int) -> bool:
    pairs, size = cells * classes + rows.y, (int(cells.max()) + 1) * classes
    weights = np.bincount(pairs, rows.weight, size).reshape(-1, classes)
    recall = (weights / weights.sum(axis=0)).max(axis=1).sum() / classes
    if not 1 - recall <= _LEAK_ERRORS * (1 - 1 / classes):
        return False
    # It must tell more of the labels than the luckiest of all rules on all columns would.
    counts = np.bincount(pairs, minlength=size).reshape(-1, classes) * 1.0
    in_cells = counts.sum(axis=1)
    told = len(cells) * (entropy(counts.sum(axis=0)) + entropy(in_cells) - entropy(counts.ravel()))
    luck = np.count_nonzero(in_cells) * math.log(classes) + math.log(columns / _FALSE_ALARM)
    return bool(told > luck)


def _follows(x: Floats, y: Floats) -> bool:
    """Whether the target is all but a linear, or a monotonic, function of the column."""
    if len(x) < _FEWEST_ROWS:
        return False
    ranks = [np.sort(values).searchsorted(values) for values in (x, y)]
    squares = np.square(np.corrcoef([x, y, *ranks])[[0, 2], [1, 3]])
    return bool((squares > 1 - _LEAK_VARIANCE).any())


def _gives_target(cells: Ints, rows: Block) -> bool:
    sizes = np.bincount(cells)
    residuals = rows.y - (np.bincount(cells, rows.y) / sizes)[cells]
    freedom = len(cells) - np.count_nonzero(sizes)
    left = residuals @ residuals / freedom / rows.y.var()
    return bool(freedom >= _FEWEST_ROWS and left < _LEAK_VARIANCE)


def _inflated(gram: Floats, least: float) -> Mask:
    if len(gram) < 2:
        return np.zeros(len(gram), bool)
    curvature = Curvature.of(gram)
    return np.asarray(np.square(curvature.vectors) @ (1 / curvature.values) > least)
