"""LIBSVM files over HTTP."""

import pytest

from tests.acceptance.endpoints import error_rate, predict, rows, train, warnings


@pytest.mark.parametrize(
    ("training_file", "test_file", "errors", "size", "has_unseen"),
    [
        ("heart_scale", "heart_scale", 42, 270, False),
        ("agaricus.txt.train", "agaricus.txt.test", 0, 1611, False),
        ("a1a", "a1a.t", 4863, 30956, True),
    ],
)
def test_the_count_of_wrong_rows(client, data, training_file, test_file, errors, size, has_unseen):
    measured = error_rate(client, train(client, data / training_file), data / test_file)
    assert (measured["errors"], measured["rows"]) == (errors, size)
    assert ("unseen_index" in warnings(measured)) == has_unseen


def test_a_wider_file_scores_as_if_its_new_indexes_were_absent(client):
    model = train(client, rows("0 1:1 / 1 1:2 3:1 / 0 1:3 2:1 / 1 1:4"))
    reply = predict(client, model, rows("1 1:2 / 1 1:2 5:1"))
    assert reply["probabilities"][0] == reply["probabilities"][1]
    assert warnings(reply)["unseen_index"]["count"] == 1
    assert predict(client, model, [{"1": 2}])["probabilities"] == reply["probabilities"][:1]
