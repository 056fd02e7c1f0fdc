import json

from oddsmith.handlers.json_body import read_json_rows
from oddsmith.schemas.options import TrainOptions


def test_cells_keep_their_kind_and_large_integers_every_digit():
    instances = [[2**53 + 1, 0.5], [-(2**70), 1e300], [True, 0.5], ["1", None], {"a": 7}]
    labels = [2**53 + 1, 1, 1.5, False, "1"]
    text = json.dumps({"instances": instances, "labels": labels}).encode()
    request = read_json_rows(text, TrainOptions, [])
    assert repr((request.instances, request.labels)) == repr((instances, labels))
