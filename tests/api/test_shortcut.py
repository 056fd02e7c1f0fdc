"""The short ways to a prediction answer exactly as the general one does."""

import io

import numpy as np
import pytest


@pytest.fixture(scope="module", params=["two classes", "three classes", "regression"])
def model_id(client, request):
    rng = np.random.default_rng(0)
    labels = rng.integers(3 if request.param == "three classes" else 2, size=60)
    body = {"instances": rng.normal(size=(60, 3)).tolist(), "labels": labels.tolist()}
    task = "regression" if request.param == "regression" else "classification"
    model_id = client.post("/train", json=body | {"task": task}).json()["id"]
    client.post("/predict", json={"model_id": model_id, "instances": [[0, 0, 0]]})  # Cached now.
    return model_id


@pytest.mark.parametrize("options", [{}, {"threshold": 0.3}, {"strict": True}, {"keep": "x1"}])
@pytest.mark.parametrize(
    "rows",
    [
        [[0.5, -1, 2]],
        np.random.default_rng(1).normal(size=(500, 3)).tolist(),
        [[0.5, 1, 2], [1e3, 0, 0]],
        [[1e308, -1e308, 2**70]],
        [[0.5, 1, 2], [True, 0, 0]],
        [[0.5, None, "2"]],
        [[0.5, 1, 2], [1, 2]],
        [[1, 2]],
        [[]],
        [],
        ["abc"],
    ],
    ids=range(11),
)
def test_a_body_of_known_length_gets_the_reply_of_a_chunked_one(client, model_id, rows, options):
    request = client.build_request(
        "POST", "/predict", json={"model_id": model_id, "instances": rows} | options
    )
    short, general = client.send(request), client.post("/predict", content=iter([request.content]))
    assert short.status_code == general.status_code < 500
    assert short.content == general.content


def test_a_small_npy_gets_the_reply_of_the_same_rows_in_json(client, model_id):
    x = np.random.default_rng(1).normal(size=(50, 3))
    x[3, 1] = np.nan
    file = io.BytesIO()
    np.save(file, x)
    rows = np.where(np.isnan(x), None, x).tolist()
    expected = client.post("/predict", json={"model_id": model_id, "instances": rows}).json()
    for options in {}, {"format": "npy"}:
        params = {"model_id": model_id} | options
        assert client.post("/predict", params=params, content=file.getvalue()).json() == expected
    cut = client.post("/predict", params={"model_id": model_id}, content=file.getvalue()[:-8])
    assert cut.json()["code"] == "bad_file"
