import functools

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

from oddsmith.core import metrics
from oddsmith.core.metrics import ClassTally, wilson_interval


def merged_auc(score, y, weight):
    cuts = [slice(start, start + 500) for start in range(0, len(y), 500)]
    parts = [ClassTally.of(score[None, cut], y[cut], weight[cut], 0.5) for cut in cuts]
    tally = functools.reduce(ClassTally.merge, parts)
    return tally.metrics()["auc"], tally.rankings[0].size


def test_auc_counts_ties_and_weights_across_blocks():
    rng = np.random.default_rng(0)
    y, weight = rng.integers(0, 2, 3000), rng.uniform(0.1, 3, 3000)
    score = np.round(y + rng.normal(size=3000), 1)
    expected = roc_auc_score(y, score, sample_weight=weight)
    assert merged_auc(score, y, weight)[0] == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("ordered", [False, True])
def test_auc_of_more_rows_than_are_kept_stays_close(monkeypatch, ordered):
    monkeypatch.setattr(metrics, "EXACT_SCORES", 8000)
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 50_000)
    y = np.sort(y) if ordered else y
    score = -1 + 1e-6 * (y + rng.normal(size=len(y)))
    auc, kept = merged_auc(score, y, np.ones(len(y)))
    assert kept <= 8000
    assert auc == pytest.approx(roc_auc_score(y, score), abs=5e-4)


@pytest.mark.parametrize(("errors", "rows"), [(0, 20), (19, 67), (5, 5)])
def test_interval_is_wilsons(errors, rows):
    expected = binomtest(errors, rows).proportion_ci(method="wilson")
    assert wilson_interval(errors / rows, rows) == pytest.approx(tuple(expected))
