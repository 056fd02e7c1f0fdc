"""Every solver reaches the optimum that scikit-learn and statsmodels find."""

import numpy as np
import pytest
import statsmodels.api as sm
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.utils.class_weight import compute_sample_weight

from tests.acceptance.endpoints import predict, table, train
from tests.acceptance.problems import draw

pytestmark = pytest.mark.parametrize("solver", ["auto", "gd", "lbfgs", "newton"])
every_kind = pytest.mark.parametrize("kind", ["binary", "softmax", "regression"])
with_and_without_intercept = pytest.mark.parametrize("intercept", [True, False])
scaled_and_not = pytest.mark.parametrize("standardize", [True, False])


def fit(client, kind, body, **options):
    task = "regression" if kind == "regression" else "classification"
    model = train(client, body, task=task, **options)
    assert model["training"]["converged"], model["warnings"]
    return model


def all_weights(model):
    """A row for each score, intercept first."""
    return np.column_stack([model["intercepts"], model["coefficients"]])


def scikit_learn(kind, features, labels, l2, intercept=True, counts=None):
    strength = l2 * (len(labels) if counts is None else counts.sum())
    if kind == "regression":
        peer = Ridge(strength, fit_intercept=intercept)
    else:
        peer = LogisticRegression(
            C=1 / strength, fit_intercept=intercept, solver="newton-cholesky", tol=1e-12
        )
    return peer.fit(features, labels, sample_weight=counts)


def peer_weights(peer, scale=1):
    coefficients = np.atleast_2d(peer.coef_) / scale
    intercepts = np.broadcast_to(peer.intercept_, len(coefficients))
    if len(intercepts) > 1:
        intercepts = intercepts - intercepts.mean()
    return np.column_stack([intercepts, coefficients])


def statsmodels_weights(kind, design, labels):
    if kind == "regression":
        return sm.OLS(labels, design).fit().params[None]
    if kind == "binary":
        return sm.Logit(labels, design).fit(disp=False, tol=1e-12).params[None]
    against_first = sm.MNLogit(labels, design).fit(disp=False, tol=1e-12).params.T
    every_class = np.vstack([np.zeros(design.shape[1]), against_first])
    return every_class - every_class.mean(axis=0)


@every_kind
@with_and_without_intercept
@scaled_and_not
def test_unpenalised_weights_match_statsmodels(client, solver, kind, intercept, standardize):
    features, labels = draw(kind, seed=1)
    expected = statsmodels_weights(
        kind, sm.add_constant(features) if intercept else features, labels
    )
    if not intercept:
        expected = np.insert(expected, 0, 0, axis=1)

    options = {"solver": solver, "intercept": intercept, "standardize": standardize}
    model = fit(client, kind, table(labels, features), l2=0, **options)

    assert all_weights(model) == pytest.approx(expected, abs=1e-6)


@every_kind
@with_and_without_intercept
@scaled_and_not
@pytest.mark.parametrize(("l2", "seed"), [(0.001, 2), (0.5, 3)])
def test_penalised_weights_match_scikit_learn(
    client, solver, kind, intercept, standardize, l2, seed
):
    features, labels = draw(kind, seed)
    scale = features.std(axis=0) if standardize else 1
    peer = scikit_learn(kind, features / scale, labels, l2, intercept)

    options = {"solver": solver, "intercept": intercept, "standardize": standardize}
    model = fit(client, kind, table(labels, features), l2=l2, **options)

    assert all_weights(model) == pytest.approx(peer_weights(peer, scale), abs=1e-6)


@every_kind
@scaled_and_not
def test_polynomials_predict_as_scikit_learns_do(client, solver, kind, standardize):
    features, labels = draw(kind, seed=4, columns=3)
    scaler = StandardScaler(with_mean=standardize, with_std=standardize)
    products = PolynomialFeatures(2, include_bias=False)
    terms = scaler.fit_transform(products.fit_transform(scaler.fit_transform(features)))
    peer = scikit_learn(kind, terms, labels, l2=0.01)

    options = {"solver": solver, "standardize": standardize}
    model = fit(client, kind, table(labels, features), degree=2, l2=0.01, **options)
    reply = predict(client, model, table(features))

    if kind == "regression":
        assert reply["predictions"] == pytest.approx(peer.predict(terms), abs=1e-6)
    else:
        assert reply["probabilities"] == pytest.approx(peer.predict_proba(terms), abs=1e-6)


@every_kind
def test_row_weights_match_scikit_learn(client, solver, kind):
    features, labels = draw(kind, seed=5)
    counts = np.random.default_rng(5).choice([0, 0.5, 1, 7], len(labels))
    scale = StandardScaler().fit(features, sample_weight=counts).scale_
    peer = scikit_learn(kind, features / scale, labels, l2=0.05, counts=counts)

    model = fit(client, kind, table(labels, counts, features), weight=2, l2=0.05, solver=solver)

    assert all_weights(model) == pytest.approx(peer_weights(peer, scale), abs=1e-6)


@pytest.mark.parametrize("kind", ["binary", "softmax"])
def test_balanced_classes_match_scikit_learn(client, solver, kind):
    features, labels = draw(kind, seed=6)
    counts = compute_sample_weight("balanced", labels)
    peer = scikit_learn(kind, features, labels, l2=1 / len(labels), counts=counts)

    options = {"solver": solver, "class_weight": "balanced", "standardize": False}
    model = fit(client, kind, table(labels, features), **options)

    assert all_weights(model) == pytest.approx(peer_weights(peer), abs=1e-6)
