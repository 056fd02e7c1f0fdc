"""Predictions, as a JSON reply or as CSV."""

import csv
import io
import re
from collections.abc import Sequence
from typing import Any, BinaryIO

import numpy as np

from oddsmith.core.arrays import Floats
from oddsmith.core.losses import probabilities
from oddsmith.core.metrics import decide
from oddsmith.errors import InvalidError, TooLargeError
from oddsmith.limits import MAX_JSON_REPLY_NUMBERS, MAX_JSON_REPLY_ROWS
from oddsmith.model.model import Model
from oddsmith.model.scoring import Scorer
from oddsmith.schemas.options import PredictOptions
from oddsmith.schemas.replies import Label, Notice, Prediction
from oddsmith.tables.table import Table

_FORMULA = re.compile(r"[\t\r]|\s*[-+=@\uff0d\uff0b\uff1d\uff20]")
_NUMBER = re.compile(r" *[-+][$€£¥]?[.,]?\d[\d.,' \u00a0\u202f]*+([eE][-+]?\d+)?[%€]? *")


def predict(model: Model, table: Table, options: PredictOptions) -> Prediction:
    if options.keep:
        raise InvalidError(
            "inapplicable_option", "`keep` applies to CSV replies. Send `Accept: text/csv` with it."
        )
    threshold = model.threshold(options.threshold)
    scorer = Scorer(model, table, model.match(table), options.strict)
    most = min(MAX_JSON_REPLY_ROWS, MAX_JSON_REPLY_NUMBERS // len(model.intercepts))
    predictions: list[Label] = []
    chances: list[list[float]] = []
    for scored in scorer.score():
        if len(predictions) + scored.extra.rows > most:
            raise TooLargeError(
                "too_many_rows",
                f"A JSON reply from this model holds up to {most:,} rows. Send "
                "`Accept: text/csv` to get any number.",
            )
        if model.classes:
            predictions += _predictions(model.classes.values, scored.margin, threshold)
            chances += probabilities(scored.margin).T.tolist()
        else:
            predictions += scored.margin[0].tolist()
    # Validating again what was just computed would cost more than computing it.
    return Prediction.model_construct(
        model_id=model.id,
        classes=model.record.classes,
        predictions=predictions,
        probabilities=chances if model.classes else None,
        warnings=scorer.notices(),
    )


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
            if classes:
                columns.append(_predictions(shown, scored.margin, threshold))
            columns += (probabilities(scored.margin) if classes else scored.margin).tolist()
            writer.writerows(zip(*columns, strict=True))
    finally:
        text.detach()
    return scorer.notices()


def _predictions(classes: Sequence[Label], margin: Floats, threshold: float | None) -> list[Label]:
    return [classes[place] for place in decide(margin, threshold).tolist()]


def _inert(cell: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running the cell as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell
