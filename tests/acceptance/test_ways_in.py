"""The same rows get the same scores and warnings, however they are sent."""

import io
import json

import numpy as np
import pandas as pd
import pytest

from tests.acceptance.endpoints import train


def draw(rng, rows):
    def gapped(values):
        return [None if rng.random() < 0.15 else value for value in values.tolist()]

    days = np.datetime64("2023-01-01") + rng.integers(0, 700, rows)
    return pd.DataFrame(
        {
            "a": gapped(np.where(rng.random(rows) < 0.2, -99.5, rng.normal(size=rows).round(3))),
            "b": gapped(rng.choice([-1, 1, 2, 3, 500], rows, p=[0.2, 0.3, 0.3, 0.19, 0.01])),
            "price": gapped(np.array([f"${each:,}.50" for each in rng.integers(5000, size=rows)])),
            "ok": gapped(rng.random(rows) < 0.5),
            "day": gapped(days.astype(str)),
            "kind": gapped(rng.choice(["u", "v", "w"], rows)),
        },
        dtype=object,
    )


def saved(save, **options):
    save(file := io.BytesIO(), **options)
    return file.getvalue()


def bodies(frame):
    objects = frame.to_dict("records")
    typed = frame.convert_dtypes()
    if "day" in frame:
        typed["day"] = pd.to_datetime(typed.day)
    yield "parquet", typed.to_parquet()
    yield "workbook", saved(typed.to_excel, index=False, engine="openpyxl")
    yield "lists", json.dumps({"instances": [[*row.values()] for row in objects]})
    yield "objects", json.dumps({"instances": objects})
    yield "bare", json.dumps(objects)
    yield "lines", "\n".join(map(json.dumps, objects))
    if "day" not in frame:
        numbers = frame.assign(price=frame.price.str.replace(r"[$,]", "", regex=True))
        yield "npy", saved(np.save, arr=numbers.to_numpy(float, na_value=np.nan))


@pytest.mark.parametrize("seed", range(4))
def test_every_way_in_gives_one_answer(client, seed):
    rng = np.random.default_rng(seed)
    columns = slice(None if seed % 2 else 4)
    learnt, rows = draw(rng, 200).iloc[:, columns], draw(rng, 25).iloc[:, columns]
    learnt.insert(0, "y", rng.integers(0, 2, 200))
    options = {"missing": "-99.5", "missing_in": "b:-1"} | ({"dates": "day"} if seed % 2 else {})
    model = train(client, learnt.to_csv(index=False).encode(), **options)
    assert model["columns"][2]["unit"] == "$"

    def answer(body):
        return client.post("/predict", params={"model_id": model["id"]}, content=body).json()

    expected = answer(rows.to_csv(index=False))
    assert {each["column"] for each in expected["warnings"]} >= {"a", "b"}
    for name, body in bodies(rows):
        assert answer(body) == expected, name
    kinds = {"a": "FP64", "b": "FP64"}
    inputs = [
        {
            "name": name,
            "datatype": kinds.get(name, "BYTES"),
            "shape": [len(rows)],
            "data": [
                cell if name in kinds else "" if cell is None else str(cell) for cell in rows[name]
            ],
        }
        for name in rows
    ]
    body = {"inputs": inputs, "outputs": [{"name": "predict_proba"}]}
    reply = client.post(f"/v2/models/{model['id']}/infer", json=body).json()
    assert reply["outputs"][0]["data"] == np.ravel(expected["probabilities"]).tolist()
