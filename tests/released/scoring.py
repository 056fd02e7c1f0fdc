"""Every way to a score, for each kind of model, and awkward rows by each of those ways."""

import json
from functools import partial

import numpy as np

from tests.released import datasets as d
from tests.released.case import Case
from tests.released.datasets import MIXED, NUMBERS, TEST
from tests.released.training import get, model_id

CSV, HTML = {"Accept": "text/csv"}, {"Accept": "text/html"}
JSON = {"Content-Type": "application/json"}
FEW = TEST[:3]
# Enough bytes and rows to be sent to a worker.
MANY = TEST * 40
PADDING = b" " * 300_000

TABLES = {
    "numbers": ("y", NUMBERS),
    "categories": ("y", MIXED),
    "unpenalised": ("y", MIXED),
    "polynomial": ("y", MIXED),
    "raw-polynomial": ("bit", ["a", "c"]),
    "classes": ("kind", MIXED),
    "ten-classes": ("tenth", ["a", "b"]),
    "regression": ("amount", MIXED),
    "line": ("amount", ["a"]),
    "weighted": ("y", MIXED),
    "no-intercept": ("y", MIXED),
    "classes-polynomial": ("kind", MIXED),
    "raw-polynomial-categories": ("y", MIXED),
}
SPARSE = {
    "libsvm": ("bit", 1),
    "libsvm-classes": ("grade", 0),
    "libsvm-regression": ("amount", 1),
}
_COMPACT = ("numbers", "polynomial", "classes", "regression", "libsvm")


def call(route, body, headers=None):
    """A request as a function of a model's name and a service. `{}` stands for the model's id."""
    return lambda name, service: service.post(route.format(model_id(service, name)), body, headers)


def predict(body, query="", headers=None):
    return call("/predict?model_id={}&" + query, body, headers)


def measure(body, query="", headers=None):
    return call("/error-rate?model_id={}&" + query, body, headers)


def infer(body, query="", headers=None):
    return call("/v2/models/{}/infer?" + query, body, headers)


def kserve(body, query=""):
    return call("/v1/models/{}:predict?" + query, body)


def named_in_body(instances, **options):
    def send(name, service):
        body = {"model_id": model_id(service, name), "instances": instances}
        return service.post("/predict", body | options)

    return send


def form(route, body, **fields):
    def send(name, service):
        data = fields | {"model_id": model_id(service, name)}
        return service.post(route, data=data, files={"file": ("rows", body)})

    return send


def padded(body):
    return json.dumps(body).encode() + PADDING


def tensor(name, data, datatype=None):
    words = any(isinstance(value, str) for value in data)
    datatype = datatype or ("BYTES" if words else "FP64")
    if datatype == "BYTES":
        data = [None if value is None else str(value) for value in data]
    return {"name": name, "shape": [len(data)], "datatype": datatype, "data": data}


def columns(objects):
    return [tensor(name, [row.get(name) for row in objects]) for name in objects[0]]


def matrix(lists):
    flat = tensor("input", [value for row in lists for value in row])
    return [flat | {"shape": [len(lists), len(lists[0])]}]


def binary(tensors, **request):
    heads, blobs = [], []
    for each in tensors:
        if each["datatype"] == "BYTES":
            words = [(value or "").encode() for value in each["data"]]
            blob = b"".join(len(word).to_bytes(4, "little") + word for word in words)
        else:
            dtype = {"FP64": "<f8", "FP32": "<f4", "INT32": "<i4"}[each["datatype"]]
            blob = np.array(each["data"], dtype).tobytes()
        head = {key: each[key] for key in ("name", "shape", "datatype")}
        heads.append(head | {"parameters": {"binary_data_size": len(blob)}})
        blobs.append(blob)
    head = json.dumps({"inputs": heads, "parameters": {"binary_data_output": True}} | request)
    length = {"Inference-Header-Content-Length": str(len(head))}
    return infer(head.encode() + b"".join(blobs), "", length)


def _table_ways(label, names):
    lists, objects, many = d.lists(names, FEW), d.objects(names, FEW), d.lists(names, MANY)
    labelled, labels = d.text([label, *names], TEST), [row[label] for row in TEST]
    yield from {
        "one-list": named_in_body(lists[:1]),
        "objects": named_in_body(d.objects([*names[::-1], "site"], FEW)),
        "explain": named_in_body(lists, explain=2),
        "threshold": named_in_body(lists, threshold=0.9),
        "strict": named_in_body(d.lists(names, TEST[:12]), strict=True),
        "worker": predict(padded({"instances": lists}), "", JSON),
        "file": predict(d.text(names, FEW)),
        "csv": predict(d.text(["site", *names], FEW), "keep=site&explain=1", CSV),
        "v2-columns": infer({"id": "mine", "inputs": columns(objects)}),
        "v2-binary": binary(columns(objects)),
        "v1": kserve({"instances": lists}),
        "error-rate": measure(labelled),
    }.items()
    yield None, None
    yield from {
        "lists": named_in_body(d.lists(names, TEST)),
        "one-object": named_in_body(objects[:1]),
        "id-in-query": predict({"instances": lists}),
        "many-lists": named_in_body(many),
        "explain-all": named_in_body(d.objects(names, TEST), explain=20),
        "worker-objects": predict(padded({"instances": objects, "explain": 3}), "", JSON),
        "gzip-json": predict(d.packed(json.dumps({"instances": lists}).encode()), "", JSON),
        "json-to-csv": predict({"instances": objects}, f"keep={names[0]}", CSV),
        "labelled-file": predict(labelled, "explain=2"),
        "headless-file": predict(d.text(names, FEW, header=False)),
        "parquet": predict(d.parquet([label, *names], TEST), f"keep={label}", CSV),
        "form": form("/predict", d.packed(labelled), explain="1"),
        "v2-matrix": infer({"inputs": matrix(lists), "outputs": [{"name": "predict"}]}),
        "v2-threshold": infer({"inputs": columns(objects), "parameters": {"threshold": 0.9}}),
        "v2-worker": infer(padded({"inputs": columns(objects)}), "", JSON),
        "v2-binary-matrix": binary(matrix(lists)),
        "v1-objects": kserve({"inputs": objects}, "strict=true"),
        "v1-tensors": kserve({"inputs": columns(objects)}),
        "error-rate-lists": measure({"instances": d.lists(names, TEST), "labels": labels}),
        "error-rate-objects": measure({"instances": d.objects([*names, label], TEST)}),
        "error-rate-parquet": measure(d.parquet([*names, "w", label], TEST)),
        "error-rate-threshold": measure(labelled, "threshold=0.3"),
    }.items()
    if "colour" not in names:
        yield "npy", predict(d.npy(d.matrix(names, TEST)))


def _sparse_ways(label, first):
    objects = [{str(k): value for k, value in d.entries(row, first).items()} for row in FEW]
    lists = [[row.get(str(first + place), 0) for place in range(8)] for row in objects]
    named = [{f"x{1 + place}": value for place, value in enumerate(row)} for row in lists]
    labelled = d.libsvm(label, TEST, first)
    yield from {
        "objects": named_in_body(objects),
        "lists": named_in_body(lists),
        "explain": named_in_body(objects, explain=3),
        "file": predict(d.libsvm(None, FEW, first)),
        "csv": predict(d.libsvm(label, FEW, first), "keep=label&explain=1", CSV),
        "unseen-index": predict(b"1:0.5 3:2 99:1\n"),
        "unseen-index-object": named_in_body([{"1": 0.5, "3": 2, "x99": 1}]),
        "v2-columns": infer({"inputs": columns(named)}),
        "v1": kserve({"instances": objects}),
        "error-rate": measure(labelled),
    }.items()
    yield None, None
    yield from {
        "names": named_in_body(named),
        "index-and-name": named_in_body([{"1": 1}, {"x1": 1}, {"2": 1}, {"x2": 1}], explain=1),
        "threshold": named_in_body(objects, threshold=0.9),
        "worker": predict(padded({"instances": objects}), "explain=9", JSON),
        "worker-lists": predict(padded({"instances": lists}), "", JSON),
        "empty-object": named_in_body([{}], explain=2),
        "null": named_in_body([{"1": None, "2": 1e9}]),
        "null-in-list": named_in_body([[None, *lists[0][1:]]]),
        "bad-key": named_in_body([{"age": 1}]),
        "short-list": named_in_body([[1, 2]]),
        "strict": predict(b"1:0.5 99:1\n", "strict=true"),
        "far": predict(b"1:1e9\n", "explain=1"),
        "table": predict(d.text(list(named[0]), named)),
        "npy": predict(d.npy(np.array(lists, float))),
        "keep": predict(labelled, "keep=x1", CSV),
        "v2-matrix": binary(matrix(lists)),
        "v2-unseen-index": infer({"inputs": columns([{"1": 0.5, "x99": 1}])}),
        "error-rate-objects": measure({"instances": objects, "labels": [r[label] for r in FEW]}),
        "error-rate-unlabelled": measure(d.libsvm(None, FEW, first)),
    }.items()


_ROW = {"a": 0.5, "colour": "red", "gappy": 5.5, "grade": 2}
_ODD_CELLS = {
    "numbers": (
        {"a": 0.5, "b": 50, "c": 0.1},
        {
            "null": {"a": None},
            "far": {"b": 1e7},
            "vast": {"b": 1e308, "c": 1e308},
            "numeral": {"a": "1.5"},
            "comma-numeral": {"a": "1,5"},
            "word": {"a": "abc"},
            "blank": {"a": ""},
            "na": {"a": "NA"},
            "infinity": {"a": "inf"},
            "boolean": {"a": True},
            "long-integer": {"b": 2**64},
        },
    ),
    "polynomial": (
        _ROW,
        {
            "unseen": {"colour": "pink"},
            "null": {"colour": None, "gappy": None, "grade": None},
            "far": {"a": 1e7},
            "vast": {"a": 1e200},
            "case": {"colour": " RED "},
            "float-level": {"grade": 2.0},
            "numeral-level": {"grade": "02"},
            "number-for-word": {"colour": 3},
            "boolean-level": {"grade": True},
            "na": {"colour": "NA", "grade": "NA"},
            "formula": {"colour": "=1+1"},
        },
    ),
}


def _every_way(row):
    values, names = list(row.values()), list(row)
    return {
        "list": named_in_body([values]),
        "object": named_in_body([row]),
        "explain": named_in_body([values], explain=4),
        "strict": named_in_body([values], strict=True),
        "worker": predict(padded({"instances": [values]}), "", JSON),
        "file": predict(d.text(names, [row])),
        "csv": predict(d.text(names, [row]), f"keep={names[1]}&explain=4", CSV),
        "v2": infer({"inputs": columns([row])}),
        "v1": kserve({"instances": [values]}),
    }


def _from_source(name, service):
    model_id(service, "source")
    query = f"model_id={model_id(service, name)}&source={service.folder}/tables/part-*"
    return service.post(f"/error-rate?{query}")


_LABELLED = d.text(["y", *NUMBERS], TEST)
_SINGLES = {
    "matched_by_position": ("headless", predict(b"p,q\n1,5\n0,4\n")),
    "not_a_class": ("headless", predict(b"7,1,5\n8,0,4\n")),
    "headless-objects": ("headless", named_in_body([{"x2": 5, "x1": 1}])),
    "npy-with-gaps": ("npy", predict(d.npy(d.matrix(["a", "gappy"], TEST[:10])))),
    "npy-error-rate": ("npy", measure(d.npy(d.matrix(["bit", "a", "gappy"], TEST)))),
    "names-in-other-case": ("numbers", predict(b"C; B ;A\n0,1;50,5;1,5\n")),
    "keys-in-other-case": ("numbers", named_in_body([{"A": 1.5, " b": 50.5, "C": 0.1}])),
    "kept-as-written": (
        "numbers",
        predict(b'id,a,b,c\n007,1,50,0\n"x,y",-1,5,0\n', "keep=id,a", CSV),
    ),
    "missing-carries-over": ("missing-option", predict(b"a,b,extra\n1,50,-999\n")),
    "missing-in-json": ("missing-option", named_in_body([[1, 50, -999]])),
    "left-out-column": ("identifier_column", predict(b"no,1,50,user-9\n", "header=false")),
    "boolean-classes": ("json-booleans", named_in_body([[1, True], [-1, False]], explain=2)),
    "v2-float32": ("numbers", binary([tensor("x", [0.5, 50, 0.25], "FP32")])),
    "v2-integers": ("ten-classes", binary([tensor("a", [1], "INT32"), tensor("b", [9], "INT32")])),
    "v2-gzip": (
        "numbers",
        infer(
            d.packed(json.dumps({"inputs": matrix([[1, 50, 0]])}).encode()),
            "threshold=0.99",
            {"Content-Encoding": "gzip"},
        ),
    ),
    "v2-version": (
        "numbers",
        call("/v2/models/{}/versions/1/infer", {"inputs": matrix([[1, 5, 0]])}),
    ),
    "error-rate-weighted": ("weighted", measure(d.text(["y", *MIXED, "w"], TEST))),
    "error-rate-label": ("numbers", measure(_LABELLED.replace(b"y,", b"truth,", 1), "label=truth")),
    "error-rate-one-class": ("numbers", measure(b"y,a,b,c\nno,1,50,0\nNO,-1,50,0\n")),
    "error-rate-form": ("numbers", form("/error-rate", _LABELLED, threshold="0.2")),
    "error-rate-source": ("categories", _from_source),
    "error-rate-report": ("numbers", measure(_LABELLED, "", HTML)),
}
_UNPROMISED = {
    "pooled": ("pooled_levels", named_in_body([[1, f"k{n}"] for n in (1, 9999, -1)], explain=2)),
    "wide-libsvm": ("wide-libsvm", named_in_body([{"1": 1, "120000": 2, "77": 1}], explain=2)),
    "tuned-threshold": ("tuned", measure(d.text(["y", *MIXED], TEST))),
    "large-file": ("classes", measure(d.text(["kind", *MIXED], TEST * 1200))),
    "report-classes": ("classes", measure(d.text(["kind", *MIXED], TEST), "", HTML)),
    "report-line": ("line", measure(d.text(["amount", "a"], TEST), "", HTML)),
    "report-libsvm": ("libsvm", measure(d.libsvm("bit", TEST) + b"1 99:1\n", "", HTML)),
}


def _ways(name, ways):
    """A way of None divides those of the committed recording from the rest."""
    compact = name in _COMPACT
    for way, send in ways:
        if way is None:
            compact = False
        else:
            yield Case(f"score/{name}/{way}", partial(send, name), compact)
    for protocol, route in {"v2": "/v2/models/{}", "v1": "/v1/models/{}"}.items():
        yield Case(f"score/{name}/{protocol}-metadata", partial(get, name, route), name in _COMPACT)


def cases():
    for name, table in TABLES.items():
        yield from _ways(name, _table_ways(*table))
    for name, sparse in SPARSE.items():
        yield from _ways(name, _sparse_ways(*sparse))
    for name, (row, changes) in _ODD_CELLS.items():
        for oddity, change in changes.items():
            for way, send in _every_way(row | change).items():
                compact = oddity in ("null", "far", "unseen", "word") and way != "explain"
                yield Case(f"odd/{name}/{oddity}/{way}", partial(send, name), compact)
    for title, (name, send) in (_SINGLES | _UNPROMISED).items():
        yield Case(f"score/{title}", partial(send, name), title in _SINGLES)
