"""Measuring a model on labelled rows."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oddsmith.columns.levels import MISSING, UNSEEN, Levels
from oddsmith.columns.matching import match
from oddsmith.columns.targets import UNLABELLED, targets, weights
from oddsmith.core.arrays import Floats, Ints, Matrix
from oddsmith.core.metrics import ClassTally, RegressionTally
from oddsmith.errors import InvalidError, quote, quote_some
from oddsmith.features.input_rows import Finding, first_cell
from oddsmith.model.model import FittedModel
from oddsmith.model.row_checks import RowChecks
from oddsmith.model.scoring import Scorer
from oddsmith.readers.faults import if_no_data, no_label
from oddsmith.readers.table import Chunk, Strings, Table
from oddsmith.schemas.options import ErrorRateOptions
from oddsmith.schemas.replies import Evaluation

Tally = ClassTally | RegressionTally

_STOPS = "The label is a class but for a final stop in {rows}, such as {example}, and counts as it."


def evaluate(model: FittedModel, table: Table, options: ErrorRateOptions) -> Evaluation:
    return measure(model, table, options)[0]


def measure(
    model: FittedModel,
    table: Table,
    options: ErrorRateOptions,
    watch: Callable[[Matrix, NDArray[Any], Floats], None] | None = None,
) -> tuple[Evaluation, Tally]:
    """Score and tally labelled rows. `watch` is shown their numbers, labels and weights."""
    threshold = model.threshold(options.threshold)
    found = match(model.encoder.layout, table, True, options.label)
    assert found.label is not None
    label, names = found.label, found.heading.names
    numbers = ([] if model.classes else [label]) + ([] if found.weight is None else [found.weight])
    scorer, skips = Scorer(model, table, found, options), options.unlabelled == "skip"

    def tallies() -> Iterator[Tally]:
        for scored in scorer.score(numbers, [label] if model.classes else []):
            chunk = scored.extra
            y: NDArray[Any]
            if model.classes:
                y = _class_codes(model.classes, table, chunk, names[label], skips, scorer.checks)
            else:
                y = targets(table, chunk, 0, names[label], skips)
            blank = y == MISSING if model.classes else np.isnan(y)
            scorer.checks.note(Finding("unlabelled_rows", UNLABELLED, None, blank), chunk.first_row)
            weight: Floats = np.ones(chunk.rows)
            if found.weight is not None:
                weight = weights(table, chunk, len(numbers) - 1, names[found.weight])
            if (counted := (weight > 0) & ~blank).any():
                if watch:
                    watch(scored.rows.numbers[counted], y[counted], weight[counted])
                yield tally(
                    model, scored.margin[:, counted], y[counted], weight[counted], threshold
                )

    parts = tallies()
    if (first := next(parts, None)) is None:
        if skips:
            raise InvalidError("missing_label", "No row has a label and a weight. Send some.")
        raise InvalidError("bad_weight", "Every row has a weight of 0. Give some rows weight.")
    whole = functools.reduce(merge, parts, first)
    classes, warnings = model.record.classes, scorer.notices()
    reply = Evaluation(model_id=model.id, classes=classes, warnings=warnings, **whole.metrics())
    return reply, whole


def tally(
    model: FittedModel, margin: Floats, y: NDArray[Any], weight: Floats, threshold: float | None
) -> Tally:
    if model.classes:
        return ClassTally.of(margin, y, weight, threshold)
    return RegressionTally.of(margin, y, weight)


def merge(left: Tally, right: Any) -> Tally:
    """Merge two tallies of one kind."""
    return left.merge(right)


def _class_codes(
    classes: Levels, table: Table, chunk: Chunk, name: str, skips: bool, checks: RowChecks
) -> Ints:
    (strings,) = chunk.strings
    codes = classes.codes(strings, table.numerals)
    if (unseen := codes == UNSEEN).any():
        others = [cell[:-1] if cell.endswith(".") else f"{cell}." for cell in strings.levels]
        retried = classes.codes(Strings(strings.codes, others), table.numerals)
        codes = np.where(matched := unseen & (retried >= 0), retried, codes)
        found = Finding("similar_levels", _STOPS, None, matched, first_cell(strings, matched))
        checks.note(found, chunk.first_row)
    if not (wrong := codes == UNSEEN if skips else codes < 0).any():
        return codes
    row = int(wrong.argmax())
    if codes[row] == MISSING:
        raise no_label(table, chunk.first_row + row, name)
    location, line = table.where(chunk.first_row + row)
    cell = strings.levels[strings.codes[row]].strip()
    raise InvalidError(
        "unseen_label",
        f"{location} has the label {quote(cell)}, but the model's classes are "
        f"{quote_some(classes.values)}. Correct it, or set `label` to its column."
        + if_no_data(table, chunk.first_row + row, cell),
        line,
        name,
    )
