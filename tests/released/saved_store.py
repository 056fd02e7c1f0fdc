"""What a saved store holds, how a release writes one, and what is asked of it later."""

import json
import shutil
import tempfile
from pathlib import Path

import psutil

from tests.released import datasets as d
from tests.released import training as t
from tests.released.compare import promised
from tests.released.datasets import MIXED, NUMBERS, TEST
from tests.released.lifecycle import ASYNC
from tests.released.service import Service, importing_from
from tests.server import serve


def _table(label, names):
    return {"instances": d.objects(names, TEST[:4])}, d.text([label, *names], TEST)


# name: (rows to predict, a file to measure on)
MODELS = {
    "numbers": _table("y", NUMBERS),
    "categories": _table("y", MIXED),
    "unpenalised": _table("y", MIXED),
    "polynomial": _table("y", MIXED),
    "raw-polynomial": _table("bit", ["a", "c"]),
    "classes": _table("kind", MIXED),
    "regression": _table("amount", MIXED),
    "tuned": _table("y", MIXED),
    "libsvm": (d.libsvm(None, TEST[:4]), d.libsvm("bit", TEST)),
}

_JSON = "application/json"
_ROWS = {"instances": d.objects(["amount", *MIXED]), "label": "amount", "task": "regression"}
# name, which is also the key: (query, body, media type)
UNFINISHED = {
    "file-job": (
        "label=y&ignore=gappy,site&categorical=4&weight=w&class_weight=balanced&degree=2&l2=auto"
        f"&test_fraction=0.25&seed=5&positive_class=no&{t.COSTS}&missing=blue&alias=file-job",
        d.text(["y", "a", "gappy", "grade", "colour", "w", "site"])
        .replace(b"green", b"gr\xfcn")
        .replace(b",", b";"),
        "text/csv; charset=cp1252",
    ),
    "json-job": (
        "l2=0.1",
        json.dumps(_ROWS | {"categorical": ["grade"], "folds": 3, "alias": "json-job"}).encode(),
        _JSON,
    ),
    # Its alias was deleted after it began, and must stay so.
    "libsvm-job": ("l1=0.01&l2=0.01&standardize=true&solver=newton&alias=retired", t.SPARSE, ""),
    "doomed-job": ("label=nope", t.BINARY, "text/csv"),
}
FINISHED = {
    "keyed": ("l2=0.5&ignore=c&shuffle=false&test_fraction=0.2", t.BINARY, "text/csv"),
    "failed": ("l2=0", b"y,a,b\n0,1,2\n1,3\n0,4,5\n", "text/csv"),
}
JOBS = UNFINISHED | FINISHED


def submit(service, name, more="", tail=b"", headers=None):
    query, body, kind = JOBS[name]
    headers = {"Idempotency-Key": name, "Content-Type": kind} | (headers or {})
    return service.post(f"/train?{query}{more}", body + tail, headers)


def write(checkout, store):
    """Write a new store, and give its ids by name.

    The unfinished jobs come first, since a service keeps every key that is younger than one.
    """
    settings = importing_from(checkout) | {"ODDSMITH_LOG_LEVEL": "error"}
    with tempfile.TemporaryDirectory() as scratch:
        with serve(scratch, **settings) as server:
            ids = _leave_unfinished(server)
        with serve(store, **settings) as server:
            ids |= _finish(Service(server.client))
        for folder in ("jobs", "uploads", "keys"):
            shutil.copytree(Path(scratch, folder), store / folder, dirs_exist_ok=True)
    return ids


def _leave_unfinished(server):
    ids, workers = {}, set()
    for name in UNFINISHED:
        for worker in psutil.Process(server.process.pid).children():
            worker.suspend()
            workers.add(worker)
        ids[name] = submit(Service(server.client), name, headers=ASYNC).json()["id"]
    server.process.kill()
    psutil.wait_procs(workers, timeout=10)
    return ids


def _finish(service):
    ids = {name: t.model_id(service, name) for name in MODELS}
    for name in FINISHED:
        ids[name] = submit(service, name, headers=ASYNC).json()["id"]
        service.ended(ids[name])
    for alias, name in {"Live": "polynomial", "live": "numbers", "retired": "classes"}.items():
        service.send("PUT", f"/aliases/{alias}", {"model_id": ids[name]}).raise_for_status()
    service.send("DELETE", "/aliases/retired").raise_for_status()
    return ids


def replies(service, ids):
    """What a service says of the store, once its jobs have ended."""
    for name, model_id in ids.items():
        service.name(model_id, name)
    found = {f"{name}/ended": service.ended(ids[name]) for name in JOBS}
    for name, (rows, labelled) in MODELS.items():
        described = service.get(f"/models/{ids[name]}")
        found |= {
            f"{name}/describe": described,
            f"{name}/origin": " ".join(
                described.json()[key] for key in ("created_at", "service_version")
            ),
            f"{name}/predict": service.post(f"/predict?model_id={ids[name]}", rows),
            f"{name}/explain": service.post(f"/predict?model_id={ids[name]}&explain=3", rows),
            f"{name}/error-rate": service.post(f"/error-rate?model_id={ids[name]}", labelled),
            f"{name}/report": service.get(f"/models/{ids[name]}/report"),
        }
    listed = service.get("/models").json()["models"]
    found |= {
        "models": " ".join(f"{each['id']}={each['status']}" for each in listed),
        "aliases": service.get("/aliases"),
        "aliases/deleted": service.get("/models/retired"),
        "aliases/in-use": service.send("DELETE", f"/models/{ids['polynomial']}"),
    }
    return {name: promised(service.record(each)) for name, each in found.items()}
