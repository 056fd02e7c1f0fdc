"""Predictions, as a JSON reply or as CSV."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np
import orjson

from oddsmith.core.arrays import Floats
from oddsmith.core.losses import probabilities
from oddsmith.core.metrics import decide
from oddsmith.errors import InvalidError, TooLargeError
from oddsmith.limits import MAX_JSON_REPLY_NUMBERS, MAX_JSON_REPLY_ROWS
from oddsmith.model.model import Model
from oddsmith.model.scoring import Scorer
from oddsmith.schemas.options import PredictOptions
from oddsmith.schemas.replies import Label, Notice
from oddsmith.tables.table import Table

_FORMULA = re.compile(r"[\t\r]|\s*[-+=@\uff0d\uff0b\uff1d\uff20]")
_NUMBER = re.compile(r" *[-+][$€£¥]?[.,]?\d[\d.,' \u00a0\u202f]*+([eE][-+]?\d+)?[%€]? *")


@dataclass(frozen=True)
class Predictions:
    """The fields of `schemas.replies.Prediction`, with the probabilities still in an array."""

    model_id: str
    classes: list[Label] | None
    predictions: list[Label]
    probabilities: Floats | None
    warnings: list[Notice]

    def json(self) -> bytes:
        return orjson.dumps(self, Notice.model_dump, orjson.OPT_SERIALIZE_NUMPY)


def predict(model: Model, table: Table, options: PredictOptions) -> Predictions:
    if options.keep:
        raise InvalidError(
            "inapplicable_option", "`keep` applies to CSV replies. Send `Accept: text/csv` with it."
        )
    threshold = model.threshold(options.threshold)
    scorer = Scorer(model, table, model.match(table), options.strict)
    most = min(MAX_JSON_REPLY_ROWS, MAX_JSON_REPLY_NUMBERS // len(model.intercepts))
    predictions: list[Label] = []
    chances: list[Floats] = []
    for scored in scorer.score():
        if len(predictions) + scored.extra.rows > most:
            raise TooLargeError(
                "too_many_rows",
                f"A JSON reply from this model holds up to {most:,} rows. Send "
                "`Accept: text/csv` to get any number.",
            )
        if model.classes:
            chance = probabilities(scored.margin)
            predictions += _predictions(model.classes.values, scored.margin, chance, threshold)
            chances.append(np.ascontiguousarray(chance.T))
        else:
            predictions += scored.margin[0].tolist()
    rows = None if not chances else chances[0] if len(chances) == 1 else np.concatenate(chances)
    return Predictions(model.id, model.record.classes, predictions, rows, scorer.notices())


def predict_plainly(model: Model, x: Floats, threshold: float | None) -> Predictions | None:
    """For rows that are the features themselves. None if any could get a warning or a refusal."""
    low, high = model.safe_range
    if np.count_nonzero((x >= low) & (x <= high)) < x.size:
        return None
    margin = model.products(x) + model.intercepts[:, None]
    threshold = model.threshold(threshold)
    if not model.classes:
        return Predictions(model.id, None, margin[0].tolist(), None, [])
    chance = probabilities(margin)
    predictions = _predictions(model.classes.values, margin, chance, threshold)
    return Predictions(model.id, model.record.classes, predictions, chance.T.copy(), [])


def write_csv(model: Model, table: Table, options: PredictOptions, file: BinaryIO) -> list[Notice]:
    """Write UTF-8 in flat memory, and return the warnings."""
    threshold = model.threshold(options.threshold)
    found = model.match(table)
    if table.reading.format == "libsvm" and options.keep not in (None, ["label"], ["1"]):
        detail = "Of LIBSVM data, `keep` can name only `label`. The reply is in the rows' order."
        raise InvalidError("inapplicable_option", detail)
    kept = found.heading.columns("keep", options.keep)
    scorer = Scorer(model, table, found, options.strict)
    classes = model.classes.values if model.classes else ()
    shown = [_inert(str(value)) for value in classes]
    text = io.TextIOWrapper(file, "utf-8", newline="")
    writer = csv.writer(text)
    names = [_inert(found.heading.names[column]) for column in kept]
    writer.writerow([*names, "prediction", *(f"probability_{value}" for value in classes)])
    try:
        for scored in scorer.score(words=kept):
            columns: list[Any] = [
                np.array([_inert(cell) for cell in words.levels], object)[words.codes].tolist()
                for words in scored.extra.words
            ]
            numbers = probabilities(scored.margin) if classes else scored.margin
            if classes:
                columns.append(_predictions(shown, scored.margin, numbers, threshold))
            columns += numbers.tolist()
            writer.writerows(zip(*columns, strict=True))
    finally:
        text.detach()
    return scorer.notices()


def _predictions(
    classes: Sequence[Label], margin: Floats, chance: Floats, threshold: float | None
) -> list[Label]:
    return [classes[place] for place in decide(margin, threshold, chance[1]).tolist()]


def _inert(cell: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running the cell as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell
