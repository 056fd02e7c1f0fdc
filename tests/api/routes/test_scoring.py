import csv
import io

import pytest

from tests.api.samples import FILE, INSTANCES, ROWS, ok, predict, problem, temporary_files, train

CSV = {"Accept": "text/csv"}


def test_a_row_scores_the_same_inline_and_in_a_worker(client, model_id):
    few = ok(predict(client, model_id))
    many = ok(predict(client, model_id, INSTANCES * 5000))
    assert many["probabilities"] == few["probabilities"] * 5000


def test_a_csv_reply_names_the_real_model_and_counts_its_warnings(client):
    model = train(client, alias="as-csv")
    response = client.post("/predict?model_id=as-csv", content="1\n1e9\n2e9\n", headers=CSV)
    rows = list(csv.DictReader(io.StringIO(response.text)))
    assert [row["prediction"] for row in rows] == ["0", "1", "1"]
    assert response.headers["content-type"] == "text/csv; charset=utf-8"
    assert response.headers["oddsmith-model-id"] == model["id"]
    (warning,) = ok(predict(client, "as-csv", [[1], [1e9], [2e9]]))["warnings"]
    assert response.headers["oddsmith-warnings"] == f"{warning['code']}=2"


def test_a_long_csv_reply_is_whole_and_a_late_error_is_still_a_problem(server, client, model_id):
    url, file = f"/predict?model_id={model_id}", "1.5\n" * 300_000
    assert client.post(url, content=file, headers=CSV).text.count("\n") == 300_001
    assert ok(client.post(url, content=file + "oops\n", headers=CSV), 422)["line"] == 300_001
    assert temporary_files(server) == []


@pytest.mark.parametrize(
    ("accept", "kind"),
    [
        ("*/*", "application/json"),
        ("Text/CSV, */*", "text/csv"),
        ("application/json, text/csv", "application/json"),
        ("application/json;q=0.5, text/csv", "text/csv"),
        ("text/csv;q=0", "application/json"),
    ],
)
def test_the_accept_header_picks_the_reply(client, model_id, accept, kind):
    body = {"model_id": model_id, "instances": INSTANCES}
    response = client.post("/predict", json=body, headers={"Accept": accept})
    assert response.headers["content-type"].startswith(kind)


@pytest.mark.parametrize("name", ["absent", "0" * 32, "../models", "", "a\0b", "x" * 5000])
def test_an_unknown_model_is_a_404_on_every_path(client, name):
    query = {"model_id": name}
    problem(predict(client, name), 404, "unknown_model")
    problem(client.post("/predict", params=query, content="1\n"), 404, "unknown_model")
    problem(client.post("/error-rate", params=query, content=FILE), 404, "unknown_model")
    problem(client.post("/error-rate", json=ROWS | query), 404, "unknown_model")
