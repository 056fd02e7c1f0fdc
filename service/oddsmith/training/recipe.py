"""Training from start to end."""

import time
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime

import numpy as np

from oddsmith import __version__
from oddsmith.core.arrays import Floats
from oddsmith.core.dataset import Block, Dataset, total
from oddsmith.core.fit import Fit, Problem, fit
from oddsmith.core.losses import LOGISTIC, SOFTMAX, SQUARED, SQUARED_SIGMOID
from oddsmith.core.metrics import decide
from oddsmith.core.objective import margin_of
from oddsmith.core.strategy import Method
from oddsmith.errors import InvalidError, quote
from oddsmith.limits import MAX_NEWTON_WEIGHTS, MAX_WEIGHTS
from oddsmith.model.evaluate import Tally, merge, tally
from oddsmith.model.model import Model
from oddsmith.schemas.notices import abridged
from oddsmith.schemas.options import TrainOptions
from oddsmith.schemas.replies import Metrics, ModelInfo, Training
from oddsmith.tables.encoder import Encoder
from oddsmith.tables.sheet import Records, Sheet, read_sheet
from oddsmith.tables.table import Table
from oddsmith.training.diagnosis import diagnose
from oddsmith.training.encoding import Design, encode, fit_encoder
from oddsmith.training.split import hold_out

Progress = Callable[[str, int | None, float | None], None]
"""Told the stage and, while fitting, the iteration and the loss."""


def train(
    table: Table,
    options: TrainOptions,
    *,
    model_id: str,
    created_at: datetime,
    data_sha256: str,
    progress: Progress = lambda stage, iteration, loss: None,
) -> Model:
    began = time.perf_counter()
    progress("reading", None, None)
    sheet, records = read_sheet(table, options)
    held_out = None
    if options.test_fraction:
        records, held_out = hold_out(
            records, options.test_fraction, options.seed, bool(sheet.classes)
        )
    totals = _class_totals(sheet, records)
    options = _resolved(options, sheet, float(totals.sum()))
    design = Design(options.degree, bool(options.standardize), options.intercept, bool(options.l2))
    encoder = fit_encoder(sheet, records, design)
    problem = _problem(sheet, encoder, options)
    data = records.map(lambda part: encode(encoder, part, sheet.numerals))
    del records
    encoded = time.perf_counter()

    method = Method(
        options.solver,
        options.learning_rate,
        options.max_iterations,
        options.tolerance,
        options.init,
    )
    weighted = _balanced(data, totals) if options.class_weight else data
    result = fit(weighted, problem, method, lambda at, loss: progress("fitting", at, loss))
    seconds = encoded - began, time.perf_counter() - encoded

    progress("evaluating", None, None)
    classes = list(sheet.classes.values) if sheet.classes else None
    used = {"max_iterations": result.method.max_iterations, "tolerance": result.method.tolerance}
    record = ModelInfo(
        id=model_id,
        created_at=created_at,
        task=options.task,
        options=options.model_dump() | used,
        data_sha256=data_sha256,
        service_version=__version__,
        classes=classes,
        positive_class=classes[1] if classes and len(classes) == 2 else None,
        threshold=options.threshold,
        training=_summary(result, data, options, *seconds),
        warnings=abridged([*diagnose(result, encoder, options), *sheet.notices]),
    )
    model = Model(record, encoder, np.ascontiguousarray(result.coefficients), result.intercepts)
    if held_out is None:
        return model
    validation = _validation(model, sheet, held_out)
    return replace(model, record=record.model_copy(update={"validation": validation}))


def _class_totals(sheet: Sheet, data: Dataset[Records]) -> Floats:
    """The weight of each class, or for regression that of all rows."""
    if not sheet.classes:
        return total(data, lambda part: part.weight.sum(keepdims=True))
    classes = sheet.classes.values
    totals = total(data, lambda part: np.bincount(part.y, part.weight, len(classes)))
    if not totals.all():
        raise InvalidError(
            "bad_weight",
            f"Every row of class {quote(classes[totals.argmin()])} has a `weight` of 0. Give the "
            "class some weight, or remove its rows.",
        )
    return totals


def _resolved(options: TrainOptions, sheet: Sheet, total_weight: float) -> TrainOptions:
    """The options with those defaults filled in that depend on others, or on the data."""
    classes = sheet.classes.values if sheet.classes else ()
    defaults = {
        "loss": "log" if classes else "squared",
        "standardize": not sheet.layout.sparse,
        "l2": 1 / total_weight if classes else 0.0,
        "threshold": 0.5 if len(classes) == 2 else None,
        "positive_class": str(classes[1]) if len(classes) == 2 else None,
    }
    update = {name: value for name, value in defaults.items() if getattr(options, name) is None}
    return options.model_copy(update=update | ({"solver": "gd"} if options.learning_rate else {}))


def _problem(sheet: Sheet, encoder: Encoder, options: TrainOptions) -> Problem:
    outputs, loss = 1, SQUARED
    if sheet.classes and len(sheet.classes) > 2:
        outputs, loss = len(sheet.classes), SOFTMAX
    elif sheet.classes:
        loss = LOGISTIC if options.loss == "log" else SQUARED_SIGMOID
    weights = outputs * encoder.full_width
    if weights > MAX_WEIGHTS:
        raise InvalidError(
            "too_many_weights",
            f"The model would have {weights:,} weights, and the limit is {MAX_WEIGHTS:,}. Use "
            "fewer columns or classes.",
        )
    if options.solver == "newton" and outputs * encoder.width > MAX_NEWTON_WEIGHTS:
        raise InvalidError(
            "too_many_weights",
            f"`solver=newton` takes up to {MAX_NEWTON_WEIGHTS:,} weights, and this model has "
            f"{weights:,}. Use `solver=auto`.",
        )
    standardized = encoder.is_numeric & bool(options.standardize)
    return Problem(loss, outputs, standardized, options.l2 or 0.0, options.intercept)


def _balanced(data: Dataset[Block], totals: Floats) -> Dataset[Block]:
    factors = totals.mean() / totals
    return data.map(lambda block: replace(block, weight=block.weight * factors[block.y]))


def _summary(
    result: Fit, data: Dataset[Block], options: TrainOptions, reading: float, fitting: float
) -> Training:
    def sums(block: Block) -> Floats:
        if options.task == "regression":
            return np.array([len(block.y), 0, 1])
        margin = margin_of(block.x, result.coefficients, result.intercepts)
        wrong = decide(margin, options.threshold) != block.y
        return np.array([len(block.y), block.weight[wrong].sum(), block.weight.sum()])

    rows, errors, weight = total(data, sums)
    return Training(
        rows=int(rows),
        solver=result.solver,
        iterations=result.iterations,
        converged=result.ending == "optimum",
        loss=result.loss,
        objective=result.objective,
        loss_history=list(result.history.values()),
        loss_history_iterations=list(result.history),
        error_rate=None if options.task == "regression" else errors / weight,
        read_seconds=reading,
        fit_seconds=fitting,
    )


def _validation(model: Model, sheet: Sheet, held_out: Dataset[Records]) -> Metrics:
    def measure(part: Records) -> Tally:
        margin = model.margin(encode(model.encoder, part, sheet.numerals).x)
        return tally(model, margin, part.y, part.weight, model.record.threshold)

    return Metrics(classes=model.record.classes, **held_out.reduce(measure, merge).metrics())
