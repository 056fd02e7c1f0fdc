"""Seeded properties of every format. ODDSMITH_TEST_SEEDS lengthens `make test-all`."""

import os
import random

import numpy as np
import pytest

from tests.acceptance.dialects import as_json, as_text, draw_table, writers
from tests.acceptance.endpoints import post, predict, train, weights

SEEDS = [
    pytest.param(seed, marks=pytest.mark.slow if seed > 1 else ())
    for seed in range(int(os.environ.get("ODDSMITH_TEST_SEEDS", "6")))
]
DEBRIS = [
    *(bytes([byte]) for byte in b'",;\t| \n\r#:.-e\0\xff{['),
    *(b"", b"1e999", b"1e308", b"nan", b"9" * 30, b"\xff\xff\xff\x7f", b"\xc2\xa0", b"\n#"),
]


@pytest.mark.parametrize("seed", SEEDS)
def test_one_table_gives_one_model_in_any_dialect_and_format(client, seed):
    rng, words = random.Random(seed), seed % 2
    table = draw_table(rng, words)
    expected = weights(train(client, as_json(rng, *table), standardize=False))
    for write in [*writers(words), *[as_text] * 5]:
        body = write(rng, *table)
        model = train(client, body, standardize=False)
        assert weights(model) == pytest.approx(expected, abs=1e-8), body


@pytest.mark.parametrize("seed", SEEDS)
def test_a_row_scores_the_same_alone_in_a_batch_and_in_a_file(client, seed):
    rng, words = random.Random(seed), seed % 2
    names, rows = draw_table(rng, words)
    for write in writers(words):
        if write is as_json:
            continue
        body = write(rng, names, rows)
        model, at = train(client, body), rng.randrange(len(rows))
        batch = predict(client, model, [row[1:] for row in rows])["probabilities"]
        assert predict(client, model, [rows[at][1:]])["probabilities"] == [batch[at]]
        for file in body, as_text(rng, names, rows):
            np.testing.assert_array_equal(predict(client, model, file)["probabilities"], batch)


def damaged(rng, body):
    data = bytearray(body)
    for _ in range(rng.choice([1, 1, 2, 8])):
        # The structure of most formats lies at their two ends.
        at = rng.choice([rng.randrange(len(data) + 1), rng.randrange(80), -rng.randrange(1, 400)])
        debris = rng.choice([rng.choice(DEBRIS), rng.randbytes(1)])
        data[at : at + rng.choice([0, len(debris), len(debris), 20])] = debris
    return bytes(data[: rng.randrange(len(data) + 1)] if rng.random() < 0.1 else data)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_damaged_file_gets_an_answer_or_a_refusal(client, seed):
    rng, words = random.Random(seed), seed % 2
    table = draw_table(rng, words)
    for write in [*writers(words), as_text]:
        body = write(rng, *table)
        scoring = {"model_id": train(client, body)["id"]}
        for route, options in [("/train", {}), ("/predict", scoring), ("/error-rate", scoring)] * 3:
            broken = damaged(rng, body)
            response = post(client, route, broken, **options)
            assert response.status_code in (200, 201, 413, 422), (route, broken, response.text)
