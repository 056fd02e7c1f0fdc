"""Faulty requests, and a few that only look so: the status, code, line and column of each."""

from functools import partial

import numpy as np

from tests.released import datasets as d
from tests.released import scoring as s
from tests.released.case import Case
from tests.released.training import (
    AMOUNTS,
    BINARY,
    CATEGORIES,
    CLASSES,
    COSTS,
    SPARSE,
    extra,
    relabelled,
    source,
    upload,
)

_PROBLEM = ("code", "line", "column", "error")
_SMALL = b"y,a,b\n0,1,2\n1,3,4\n0,5,1\n1,2,2\n"
_ROWS = {"instances": [[1], [2], [3], [4]], "labels": [0, 1, 0, 1]}

_QUERIES = """
    lambda=1 l2=-1 l2=nan l2=lots l1=-1 l2=1&l2=2 degree=0 degree=21 folds=1 folds=101 seed=x
    test_fraction=1 folds=3&test_fraction=0.2 task=ranking solver=magic loss=hinge init=random
    threshold=2 max_iterations=-1 tolerance=-1 learning_rate=0 learning_rate=0.1&solver=newton
    class_weight=heavy false_positive_cost=1
    false_positive_cost=1&false_negative_cost=2&threshold=.4
    label=nope label=9 ignore=nope ignore=a,b,c ignore=y categorical=nope weight=nope weight=a
    weight=y group=nope&folds=2 group=a positive_class=maybe alias=a/b explain=1 model_id=x keep=a
    shuffle=false format=xml format=libsvm format=parquet format=npy delimiter=ab encoding=klingon
    decimal=x decimal=,&thousands=, skip_rows=999 header=maybe task=regression source=/elsewhere
    learning_rate=1e9&l2=1
"""
_SPARSE_QUERIES = """
    label=2 ignore=1 categorical=1 weight=1 degree=2 group=1&folds=2 delimiter=comma header=true
    missing=NA
"""
_TRAININGS = {
    "empty": upload(b""),
    "header-only": upload(b"y,a,b\n"),
    "labels-only": upload(b"y\n0\n1\n0\n"),
    "one-class": upload(b"y,a\n1,2\n1,3\n"),
    "short-row": upload(_SMALL + b"1,5\n0,1,1\n"),
    "long-row": upload(_SMALL + b"1,5,6,7\n0,1,1\n"),
    "open-quote": upload(_SMALL + b'1,"5,6\n0,1,1\n'),
    "unsplit": upload(b"".join(b'"' + line + b'"\n' for line in _SMALL.split())),
    "totals": upload(
        d.text(["bit", "grade", "w"]) + b"Total,%d,%d\n" % tuple(d.matrix(["grade", "w"]).sum(0))
    ),
    "units": upload(BINARY.replace(b"c\n", b"c\n,kg,cm,s\n", 1)),
    "typo": extra(lambda n, row: "1.2x" if n == 200 else row["c"]),
    "infinity": extra(lambda n, row: "inf" if n == 9 else row["c"]),
    "vast": extra(lambda n, row: 1e300 if n == 9 else row["c"], "degree=3&standardize=false"),
    "ambiguous-numbers": upload(b"y;a\n0;1,234\n1;2,345\n0;3,456\n1;1,111\n"),
    "ambiguous-delimiter": upload(b"0,1;2\n1,3;4\n0,5;6\n1,7;8\n"),
    "ambiguous-header": upload(b"cat,red\ndog,blue\nfox,green\n"),
    "no-label": relabelled(lambda n, row: None if n == 5 else row["y"]),
    "fractional-label": upload(AMOUNTS),
    "typo-in-label": relabelled(lambda n, row: "l" if n == 5 else row["bit"]),
    "vast-target": relabelled(lambda n, _: 1e200 if n == 5 else n, "task=regression"),
    "missing-weight": extra(lambda n, _: None if n == 5 else 1, "weight=extra"),
    "zero-weights": extra(lambda *_: 0, "weight=extra"),
    "missing-group": extra(lambda n, _: None if n == 5 else n % 9, "group=extra&folds=2"),
    "one-group": extra(lambda *_: "g", "group=extra&folds=2"),
    "too-many-folds": upload(_SMALL, "folds=9"),
    "too-many-terms": upload(d.text(["y", *d.NUMBERS, "gappy", "w"]), "degree=20"),
    "classes-threshold": upload(CLASSES, "threshold=0.3"),
    "classes-costs": upload(CLASSES, COSTS),
    "classes-squared": upload(CLASSES, "loss=squared"),
    "classes-positive": upload(CLASSES, "positive_class=top"),
    "regression-balanced": upload(AMOUNTS, "task=regression&class_weight=balanced"),
    "regression-log": upload(AMOUNTS, "task=regression&loss=log"),
    "not-utf8": upload(CATEGORIES.replace(b"green", b"gr\xfcn")),
    "workbook": upload(b"PK\x03\x04" + bytes(99)),
    "pdf": upload(b"%PDF-1.7\n" + bytes(99)),
    "cut-gzip": upload(d.packed(BINARY)[:200]),
    "gzip-parquet": upload(d.packed(d.parquet(["y", "a"]))),
    "cut-parquet": upload(d.parquet(["y", "a"])[:200]),
    "parquet-delimiter": upload(d.parquet(["y", "a"]), "delimiter=comma"),
    "parquet-nested": upload(d.parquet(["y", "a"], d.with_column("a", lambda n, _: [n]))),
    "npy-flat": upload(d.npy(np.arange(9.0))),
    "npy-words": upload(d.npy(np.array([["a", "b"]]))),
    "npy-cut": upload(d.npy(d.matrix(["bit", "a"]))[:300]),
    "npy-infinity": upload(d.npy(np.array([[0, 1], [1, np.inf]]))),
    "libsvm-value": upload(SPARSE + b"1 2:x\n"),
    "libsvm-repeat": upload(SPARSE + b"1 2:1 2:3\n"),
    "libsvm-index": upload(SPARSE + b"1 99999999:1\n"),
    "libsvm-no-label": upload(SPARSE + b"2:1\n"),
    "json-syntax": upload(b'{"instances": [[1]', "", s.JSON),
    "json-nan": upload(b'{"instances": [[NaN], [1]], "labels": [0, 1]}', "", s.JSON),
    "json-array": upload([[0, 1], [1, 2]]),
    "json-no-rows": upload({"instances": [], "labels": []}),
    "json-no-labels": upload({"instances": [[1], [2]]}),
    "json-label-count": upload(_ROWS | {"labels": [0, 1]}),
    "json-null-label": upload(_ROWS | {"labels": [0, 1, None, 1]}),
    "json-ragged": upload(_ROWS | {"instances": [[1], [2, 3], [3], [4]]}),
    "json-nested": upload(_ROWS | {"instances": [[1], [[2]], [3], [4]]}),
    "json-two-forms": upload(_ROWS | {"instances": [[1], {"x1": 2}, [3], [4]]}),
    "json-unknown-option": upload(_ROWS | {"l3": 1}),
    "json-conflict": upload(_ROWS | {"l2": 1}, "l2=2"),
    "json-file-option": upload(_ROWS | {"delimiter": "comma"}),
    "json-worker-option": upload(s.padded(_ROWS | {"l2": -1}) + s.PADDING * 3, "", s.JSON),
    "form-without-file": lambda service: service.post("/train", files={"data": ("x", BINARY)}),
    "long-key": upload(BINARY, "", {"Idempotency-Key": "k" * 256}),
    "cross-site": upload(BINARY, "", {"Sec-Fetch-Site": "cross-site"}),
    "source-empty": source("none", []),
    "source-columns": source("columns", [BINARY, CATEGORIES]),
    "source-formats": source("formats", [BINARY, SPARSE]),
    "source-fault": source("fault", [_SMALL, _SMALL + b"1,5\n0,1,1\n"]),
}

_ROW, _FILE = [1, 50, 0], b"y,a,b,c\nno,1,50,0\n"
_TENSOR = s.matrix([_ROW])[0]
_SCORINGS = {
    "no-rows": s.named_in_body([]),
    "flat-row": s.named_in_body(_ROW),
    "short-list": s.named_in_body([_ROW[:2]]),
    "long-list": s.named_in_body([[0, *_ROW]]),
    "ragged-lists": s.named_in_body([_ROW, _ROW[:2]]),
    "missing-key": s.named_in_body([{"a": 1, "b": 2}]),
    "missing-key-later": s.named_in_body([{"a": 1, "b": 2, "c": 3}, {"a": 1}]),
    "nested": s.named_in_body([[1, [2], 3]]),
    "threshold": s.named_in_body([_ROW], threshold=1.5),
    "threshold-as-text": s.named_in_body([_ROW], threshold="0.5"),
    "explain": s.named_in_body([_ROW], explain=1001),
    "unknown-option": s.named_in_body([_ROW], l2=1),
    "keep-in-json": s.named_in_body([_ROW], keep=["a"]),
    "labels": s.named_in_body([_ROW], labels=["no"]),
    "two-models": s.predict({"instances": [_ROW], "model_id": "other"}),
    "nan": s.predict(b'{"instances": [[NaN, 1, 2]]}', "", s.JSON),
    "empty": s.predict(b""),
    "missing-column": s.predict(b"a,b\n1,2\n"),
    "column-twice": s.predict(b"a,b,c,a\n1,2,3,4\n"),
    "width": s.predict(b"1,2\n3,4\n"),
    "keep": s.predict(_FILE, "keep=nope", s.CSV),
    "late-word": s.predict(BINARY + b"no,1,x,0\n", "", s.CSV),
    "libsvm": s.predict(SPARSE),
    "source": s.predict(b"", "source=/x"),
    "unseen-label": s.measure(_FILE + b"maybe,1,50,0\n"),
    "blank-label": s.measure(_FILE + b",1,50,0\n"),
    "no-label-column": s.measure(b"a,b,c\n1,50,0\n"),
    "no-labels": s.measure({"instances": [_ROW]}),
    "label-count": s.measure({"instances": [_ROW], "labels": ["no", "no"]}),
    "strict-error-rate": s.measure(_FILE + b"no,,50,0\n", "strict=true"),
    "explain-error-rate": s.measure(_FILE, "explain=1"),
    "v2-no-inputs": s.infer({"inputs": []}),
    "v2-syntax": s.infer(b"{", "", s.JSON),
    "v2-shape": s.infer({"inputs": [_TENSOR | {"shape": [2, 3]}]}),
    "v2-width": s.infer({"inputs": s.matrix([[1, 2]])}),
    "v2-datatype": s.infer({"inputs": [_TENSOR | {"datatype": "FP128"}]}),
    "v2-missing-column": s.infer({"inputs": s.columns([{"a": 1, "b": 2}])}),
    "v2-output": s.infer({"inputs": [_TENSOR], "outputs": [{"name": "odds"}]}),
    "v2-near-miss": s.infer({"inputs": [_TENSOR], "parameters": {"treshold": 0.1}}),
    "v2-explain": s.infer({"inputs": [_TENSOR]}, "explain=1"),
    "v2-header-length": s.infer(b"{}", "", {"Inference-Header-Content-Length": "99"}),
    "v2-version": s.call("/v2/models/{}/versions/2/infer", {"inputs": [_TENSOR]}),
    "v1-no-rows": s.kserve({}),
    "v1-width": s.kserve({"instances": [[1]]}),
    "v1-explain": s.kserve({"instances": [_ROW], "explain": 1}),
    "v1-unknown-option": s.kserve({"instances": [_ROW], "l2": 1}),
}
_ROUTES = {
    "no-model-id": ("POST", "/predict", {"instances": [_ROW]}),
    "unknown-alias": ("POST", "/predict", {"instances": [_ROW], "model_id": "nobody"}),
    "unknown-id": ("GET", f"/models/{'0' * 32}"),
    "unknown-report": ("GET", "/models/nobody/report"),
    "unknown-delete": ("DELETE", "/models/nobody"),
    "unknown-v2": ("GET", "/v2/models/nobody"),
    "unknown-v1": ("POST", "/v1/models/nobody:predict", {"instances": [_ROW]}),
    "unknown-route": ("GET", "/nothing"),
    "wrong-method": ("GET", "/train"),
    "page-size": ("GET", "/models?limit=1001"),
    "alias-to-nothing": ("PUT", "/aliases/x", {"model_id": "nobody"}),
    "alias-name": ("PUT", "/aliases/-x", {"model_id": "nobody"}),
    "alias-body": ("PUT", "/aliases/x", {}),
    "unalias": ("DELETE", "/aliases/nobody"),
    "import": ("POST", "/models", b"not a model"),
}


def cases():
    for query in _QUERIES.split():
        yield Case(f"refuse/option/{query}", upload(BINARY, query), only=_PROBLEM)
    for query in _SPARSE_QUERIES.split():
        yield Case(f"refuse/libsvm-option/{query}", upload(SPARSE, query), only=_PROBLEM)
    for name, send in _TRAININGS.items():
        yield Case(f"refuse/train/{name}", send, only=_PROBLEM)
    for name, send in _SCORINGS.items():
        yield Case(f"refuse/score/{name}", partial(send, "numbers"), only=_PROBLEM)
    yield Case("refuse/score/blank-line", partial(s.predict(b"a\n1\n\n2\n"), "line"))
    for name, request in _ROUTES.items():
        yield Case(f"refuse/route/{name}", lambda service, request=request: service.send(*request))
