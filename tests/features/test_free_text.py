import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

from tests.features.tables import csv, customers, scores, weights
from tests.local import trained


def test_without_a_penalty_it_is_scikit_learns_tf_idf():
    frame = customers()[["y", "note"]]
    x = TfidfVectorizer(binary=True, min_df=2).fit_transform(frame.note)
    peer = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12).fit(x, frame.y)
    model = trained(csv(frame), text="note", l2=0)
    assert scores(model, frame) == pytest.approx(peer.decision_function(x), abs=1e-6)


@pytest.mark.parametrize(
    ("first", "second", "words"),
    [
        ("Très CAFÉ, once", "tre\u0300s café!", ["café", "très"]),
        ("Плохой товар", "ПЛОХОЙ; товар ужас", ["плохой", "товар"]),
        ("बहुत अच्छा।", "अच्छा है बहुत", ["अच्छा", "बहुत"]),
        ("خدمة سيئة", "سيئة، جدا", ["سيئة"]),
        ("win £100", "£ to win", ["win", "£"]),
    ],
)
def test_words_of_any_script_are_kept_if_two_rows_have_them(first, second, words):
    frame = pd.DataFrame({"y": [0, 1, 1], "t": [first, second, "alone alone"]})
    assert list(weights(trained(csv(frame), text="t"))) == [f"t~{word}" for word in words]


def test_the_vocabulary_keeps_the_commonest_words(monkeypatch):
    monkeypatch.setattr("oddsmith.features.free_text.MAX_WORDS", 2)
    model = trained("y,t / 0,a b c / 1,b c / 0,a b c / 1,d c / 1,d b", text="t")
    assert list(weights(model)) == ["t~b", "t~c"]


def test_a_text_with_no_word_in_common_adds_nothing():
    model = trained("y,x,t / 0,1,a / 1,2,b / 0,2,c / 1,4,d", text="t")
    assert list(weights(model)) == ["x"]
    assert np.ptp(scores(model, pd.DataFrame({"x": [2, 2], "t": ["a", None]}))) == 0
