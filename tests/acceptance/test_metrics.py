"""`/error-rate` agrees with scikit-learn and statsmodels on every metric."""

import numpy as np
import pytest
from sklearn import metrics
from statsmodels.stats.proportion import proportion_confint

from tests.acceptance.endpoints import error_rate, predict, probabilities, table, train
from tests.acceptance.problems import draw


def expected_metrics(labels, predicted, chances):
    two_classes = chances.shape[1] == 2
    errors = np.sum(predicted != labels)
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        labels, predicted, average="binary" if two_classes else "macro", zero_division=0
    )
    ranked = chances[:, 1] if two_classes else chances
    return {
        "rows": len(labels),
        "errors": errors,
        "error_rate": errors / len(labels),
        "error_rate_interval": proportion_confint(errors, len(labels), method="wilson"),
        "baseline_error_rate": 1 - np.bincount(labels).max() / len(labels),
        "log_loss": metrics.log_loss(labels, chances),
        "confusion_matrix": metrics.confusion_matrix(labels, predicted),
        "precision": precision,
        "recall": recall,
        "f1": f1,
        "auc": metrics.roc_auc_score(labels, ranked, multi_class="ovr"),
    }


@pytest.mark.parametrize(
    ("kind", "options"), [("binary", {}), ("binary", {"threshold": 0.3}), ("softmax", {})], ids=str
)
@pytest.mark.parametrize("tied", [False, True])
def test_classification_metrics(client, kind, options, tied):
    features, labels = draw(kind, seed=7, rows=1500)
    if tied:
        features = np.sign(features)
    model = train(client, table(labels[:500], features[:500]))
    features, labels = features[500:], labels[500:]
    chances = probabilities(client, model, features)
    predicted = chances[:, 1] > options["threshold"] if options else chances.argmax(axis=1)

    measured = error_rate(client, model, table(labels, features), **options)

    assert (measured["model_id"], measured["classes"]) == (model["id"], model["classes"])
    for name, value in expected_metrics(labels, predicted, chances).items():
        assert measured[name] == pytest.approx(value, abs=1e-9), name


def test_regression_metrics(client):
    features, targets = draw("regression", seed=8)
    model = train(client, table(targets[:200], features[:200]), task="regression")
    features, targets = features[200:], targets[200:]
    predicted = predict(client, model, table(features))["predictions"]

    measured = error_rate(client, model, table(targets, features))

    assert measured["mse"] == pytest.approx(
        metrics.mean_squared_error(targets, predicted), rel=1e-10
    )
    assert measured["r2"] == pytest.approx(metrics.r2_score(targets, predicted), rel=1e-10)
    assert measured["error_rate"] is None


def test_precision_is_null_when_no_row_is_called_positive(client):
    features, labels = draw("binary", seed=9)
    body = table(labels, features)
    measured = error_rate(client, train(client, body), body, threshold=1)
    assert (measured["precision"], measured["recall"]) == (None, 0)
