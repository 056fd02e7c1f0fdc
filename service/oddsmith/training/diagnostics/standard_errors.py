"""Standard errors and all that follows from them, or the reason why this fit has none."""

import math
from typing import Any

import numpy as np

from oddsmith.core.arrays import Floats
from oddsmith.core.dataset import total
from oddsmith.core.uncertainty import Uncertainty, reach_of_95, two_sided, uncertainty
from oddsmith.limits import MAX_INFERENCE_WEIGHTS, MAX_POSTERIOR_WORK
from oddsmith.schemas.inference import Basis, Inference
from oddsmith.training.diagnostics.baseline import Baseline
from oddsmith.training.trained import Trained

_NOTES: dict[Basis, str] = {
    "likelihood": "Wald tests and 95% confidence intervals of the maximum-likelihood fit. They "
    "assume independent rows.",
    "least_squares": "t tests and 95% confidence intervals of the least-squares fit. They assume "
    "independent rows, with errors of one variance.",
    "posterior": "The `l2` penalty pulls weights towards 0, so these are posterior standard "
    "deviations and approximate 95% credible intervals, with the penalty as a Gaussian prior. "
    "For p-values and confidence intervals, set `l2=0`.",
}
_ROBUST = (
    "z tests and 95% confidence intervals from robust (sandwich) standard errors, with any "
    "`weight` as sampling weights. They assume independent rows."
)
_REDUNDANT = (
    "Some columns can be computed from the others, or nearly, so their weights are not unique. "
    "`ignore` one of them, or raise `l2` for credible intervals."
)
_TOO_FEW_ROWS = "There are too few rows for so many weights. `ignore` some columns, or add rows."


def infer(trained: Trained, baseline: Baseline) -> Inference:
    problem = trained.prepared.problem
    goodness = _goodness(trained, baseline)
    if obstacle := _obstacle(trained, baseline):
        return Inference(method=None, note=obstacle, **goodness)
    sets = [at for _, at in trained.model.encoder.categories if problem.l2 and problem.intercept]
    robust = trained.prepared.options.standard_errors == "robust"
    with np.errstate(all="ignore"):  # What no float holds is given as null.
        full = [each for each in sets if len(each) > 1]
        spread = uncertainty(trained.prepared.data, problem, trained.fit, full, robust)
        if spread is None:
            return Inference(method=None, note=_REDUNDANT, **goodness)
        if spread.freedom is not None and spread.freedom < 1:
            return Inference(method=None, note=_TOO_FEW_ROWS, **goodness)
        figures = _figures(trained, spread)
    method: Basis = "likelihood" if trained.prepared.schema.classes else "least_squares"
    if problem.l2:
        method = "posterior"
    elif (likelihood := goodness["log_likelihood"]) is not None:
        weights = int(spread.fitted.sum()) * max(1, problem.outputs - 1)
        figures["aic"] = 2 * (weights - likelihood)
    note = _ROBUST if robust else _NOTES[method]
    if () in trained.prepared.schema.asked.cuts.values() or trained.prepared.schema.asked.bins_all:
        note += " They do not allow for cuts that were chosen from these same rows."
    if sets:
        note += " Each level of a category is set against the mean of its levels."
    if problem.outputs > 1:
        note += " Weights are set against the mean of the classes, odds ratios against the first."
    return Inference(method=method, note=note, **figures, **goodness)


def average_row(trained: Trained, baseline: Baseline) -> Floats | None:
    """The features' means, from which explanations start. None if the encoder holds them."""
    encoder = trained.model.encoder
    if len(encoder.terms) == 1 and encoder.degree == 1:
        return None
    if trained.prepared.class_factors is None:
        return trained.fit.columns.mean
    return total(trained.prepared.data, lambda block: (block.weight / baseline.weight) @ block.x)


def _obstacle(trained: Trained, baseline: Baseline) -> str | None:
    problem, fit = trained.prepared.problem, trained.fit
    terms = trained.model.encoder.width + 1
    if not problem.loss.convex:
        return "Squared error on the sigmoid is not a likelihood. Use `loss=log`."
    if trained.prepared.class_factors is not None:
        return (
            "`class_weight` counts rows that were never observed, which would make standard "
            "errors too small. Leave it out, and move `threshold` instead."
        )
    if problem.variables:
        return (
            "Terms that are smoothed or bounded have no standard error for each weight. The report "
            "draws a band around each. For p-values, use `l2=0` with `curves`, `bins` or `log`."
        )
    if problem.l1:
        return (
            "The `l1` penalty chose the columns from these same rows, which standard errors do "
            "not allow for. Leave `l1` out."
        )
    if (weights := terms * problem.outputs) > MAX_INFERENCE_WEIGHTS:
        return (
            f"Standard errors are given for up to {MAX_INFERENCE_WEIGHTS:,} weights, and this "
            f"model has {weights:,}. `ignore` some columns, or lower `degree`."
        )
    if problem.l2 and baseline.rows * weights**2 > MAX_POSTERIOR_WORK:
        return (
            "With so many rows and columns, intervals would slow training down, so they are not "
            "given for a penalised fit. Set `l2=0` to get them."
        )
    if fit.ending == "separable":
        return (
            "The columns separate some rows perfectly, so the weights have no finite optimum. "
            "Set `l2` above 0 for credible intervals, or `ignore` the column at fault."
        )
    if fit.redundant.any():
        return _TOO_FEW_ROWS if baseline.rows < terms else _REDUNDANT
    if fit.ending != "optimum":
        return (
            "The fit stopped short of the optimum. Use `solver=auto`, without `learning_rate`, "
            "`max_iterations` or `tolerance`."
        )
    return None


def _goodness(trained: Trained, baseline: Baseline) -> dict[str, Any]:
    """Give the log-likelihood and R² on the training rows, where the loss is a likelihood."""
    loss = trained.fit.loss
    if not trained.prepared.problem.loss.convex or trained.prepared.class_factors is not None:
        return {}
    explained = _finite(baseline.explained(loss))
    if trained.prepared.schema.classes:
        return {"log_likelihood": _finite(-baseline.weight * loss), "pseudo_r2": explained}
    likelihood = -baseline.weight / 2 * (math.log(4 * math.pi * loss) + 1) if loss > 0 else None
    return {"log_likelihood": _finite(likelihood), "r2": explained}


def _figures(trained: Trained, spread: Uncertainty) -> dict[str, Any]:
    model, problem = trained.model, trained.prepared.problem
    encoder, first = model.encoder, 0 if problem.intercept else 1
    estimates = np.column_stack([model.intercepts, model.coefficients])
    errors = spread.errors()
    sides = np.array([-1, 1]) * reach_of_95(spread.freedom)
    arrays = {
        "estimates": estimates,
        "standard_errors": errors,
        "intervals": estimates[..., None] + errors[..., None] * sides,
    }
    if not problem.l2:
        arrays["statistics"] = estimates / errors
        arrays["p_values"] = two_sided(arrays["statistics"], spread.freedom)
    if problem.outputs > 1:
        estimates, errors = estimates - estimates[0], spread.errors_against_first()
    if model.classes:
        arrays["odds_ratios"] = np.where(spread.fitted, _odds(estimates), np.nan)
        arrays["odds_ratio_intervals"] = _odds(estimates[..., None] + errors[..., None] * sides)
    figures: dict[str, Any] = {}
    for name, array in arrays.items():
        lists = [_listed(row[first:]) for row in array]
        figures[name] = lists if problem.outputs > 1 else lists[0]
    names = encoder.feature_names()
    return figures | {"terms": ["intercept", *names][first:], "degrees_of_freedom": spread.freedom}


def _listed(figures: Floats) -> list[Any]:
    """List each coefficient's number or interval, with None where it is not finite."""
    listed: list[Any] = figures.tolist()
    for term in np.nonzero(~np.isfinite(figures))[0]:
        listed[term] = None
    return listed


def _odds(logs: Floats) -> Floats:
    odds = np.exp(logs)
    return np.where(odds > 0, odds, np.nan)


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None
