"""The textbook recipes give their figures."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from typer.testing import CliRunner

from oddsmith.cli.main import app
from tests.acceptance.endpoints import (
    IRIS_TEST,
    IRIS_TRAIN,
    error_rate,
    rows,
    train,
    warnings,
    weights,
)

PLAIN = {"tolerance": 0, "standardize": False, "l2": 0}
HUGE_STEP = {"learning_rate": 10, "init": "ones", **PLAIN}


def test_iris_by_plain_descent_matches_to_the_digit(client):
    model = train(
        client, IRIS_TRAIN, learning_rate=0.5, max_iterations=1000, intercept=False, **PLAIN
    )
    training = model["training"]

    assert weights(model) == pytest.approx([0, 4.90301997, -8.60232967], abs=5e-9)
    assert (training["solver"], training["iterations"]) == ("gd", 1000)
    assert training["loss_history"][0] == pytest.approx(0.693147, abs=5e-7)
    assert training["loss_history"][-1] == pytest.approx(0.0687757, abs=5e-8)
    assert training["loss"] == pytest.approx(0.0687757, abs=5e-8)
    assert training["error_rate"] == 1 / 80
    assert not training["converged"]
    assert error_rate(client, model, IRIS_TEST)["errors"] == 0


def generated(count, skip=0):
    arguments = ["generate", "--features=200", f"--rows={count}", f"--skip={skip}"]
    text = CliRunner().invoke(app, arguments).stdout
    values = np.loadtxt(text.splitlines())
    return text, values[:, 1:], values[:, 0]


@pytest.fixture(scope="module")
def seen():
    """Ten rows to a feature, as at full size."""
    return generated(2000)


@pytest.fixture(scope="module")
def unseen():
    return generated(4000, skip=2000)


def descend(features, labels, loss, steps):
    """The textbook loop, from all ones with a step of 10 on the mean gradient."""
    design = np.column_stack([np.ones(len(labels)), features])
    theta = np.ones(design.shape[1])
    for _ in range(steps):
        p = expit(design @ theta)
        slope = p - labels if loss == "log" else (p - labels) * p * (1 - p)
        theta -= 10 * design.T @ slope / len(labels)
    return theta


@pytest.mark.parametrize("loss", ["log", "squared"])
def test_a_huge_fixed_step_is_the_textbook_update(client, seen, loss):
    # Few steps: over many, a step this large amplifies rounding until the weights part ways.
    text, features, labels = seen
    model = train(client, text, loss=loss, max_iterations=3, **HUGE_STEP)
    assert weights(model) == pytest.approx(descend(features, labels, loss, 3), rel=1e-8, abs=1e-8)


def test_the_log_gradient_learns_where_the_squared_one_lags(client, seen, unseen):
    text, features, labels = seen
    unseen_text, unseen_features, unseen_labels = unseen
    rates = {}
    for loss in ("log", "squared"):
        model = train(client, text, loss=loss, max_iterations=100, **HUGE_STEP)
        theta = descend(features, labels, loss, 100)
        expected = np.mean((unseen_features @ theta[1:] + theta[0] > 0) != unseen_labels)
        rates[loss] = error_rate(client, model, unseen_text)["error_rate"]

        assert rates[loss] == pytest.approx(expected, abs=0.02)
        assert ("not_convex" in warnings(model)) == (loss == "squared")
    assert rates["log"] < 0.08
    assert rates["squared"] > 2 * rates["log"]


def test_the_defaults_find_the_penalised_optimum(client, seen, unseen):
    text, features, labels = seen
    unseen_text, unseen_features, unseen_labels = unseen
    scaler, optimum = StandardScaler(), LogisticRegression(solver="newton-cholesky", tol=1e-12)
    expected = make_pipeline(scaler, optimum).fit(features, labels).predict(unseen_features)

    model = train(client, text)

    assert model["training"]["converged"]
    assert model["coefficients"] == pytest.approx(optimum.coef_ / scaler.scale_, abs=1e-7)
    assert error_rate(client, model, unseen_text)["errors"] == np.sum(expected != unseen_labels)


@pytest.mark.parametrize(
    ("options", "solver", "tolerance"), [({}, "direct", 1e-12), ({"solver": "gd"}, "gd", 1e-7)]
)
def test_least_squares_fits_the_line(client, options, solver, tolerance):
    model = train(client, rows("3 1 / 5 2 / 6 3 / 9 4"), task="regression", **options)
    assert model["training"]["solver"] == solver
    assert model["training"]["converged"]
    assert weights(model) == pytest.approx([1, 1.9], abs=tolerance)


def test_a_sixth_degree_boundary_matches_the_published_fit(client, data):
    chips = data / "ex2data2.txt"
    model = train(client, chips, label="last", degree=6, standardize=False)

    assert len(model["feature_names"]) == 27
    assert model["intercepts"] == pytest.approx([1.272740], abs=1e-6)
    assert error_rate(client, model, chips)["errors"] == 20
