"""Jobs, keys, aliases, copies and lists: the cases that take several requests."""

import json

from tests.released import datasets as d
from tests.released.case import Case
from tests.released.training import BINARY, CATEGORIES, model_id
from tests.server import wait_until

ASYNC = {"Prefer": "respond-async"}
_RAGGED = b"y,a,b\n0,1,2\n1,3\n0,4,5\n"
_ROWS = {"instances": [[1, 50, 0]]}


def _fields(response, *names):
    return {"status": response.status_code} | {name: response.json()[name] for name in names}


def job(service):
    accepted = service.post("/train?l2=0.1&ignore=grade&alias=later", CATEGORIES, ASYNC)
    ended = service.ended(accepted.json()["id"])
    return {
        "accepted": _fields(accepted, "options", "data_sha256"),
        "location": accepted.headers["location"],
        "applied": accepted.headers["preference-applied"],
        "ended": _fields(ended, "options", "coefficients"),
        "alias": service.get("/models/later").json()["id"] == ended.json()["id"],
    }


def json_job(service):
    body = {"instances": d.objects(["y", "a", "colour"]), "label": "y", "folds": 3}
    headers = {"Prefer": "respond-async, wait=60", "Content-Type": "application/json"}
    return service.post("/train?l2=0.1", d.packed(json.dumps(body).encode()), headers)


def failed_job(service):
    key = {"Idempotency-Key": "fails"}
    job_id = service.post("/train", _RAGGED, ASYNC | key).json()["id"]
    return {
        "ended": service.ended(job_id),
        "retry": service.post("/train", _RAGGED, key),
        "predict": service.post(f"/predict?model_id={job_id}", _ROWS),
        "v2": service.get(f"/v2/models/{job_id}/ready"),
        "v1": service.get(f"/v1/models/{job_id}"),
        "delete": service.send("DELETE", f"/models/{job_id}"),
    }


def cancelled_job(service):
    endless = "/train?learning_rate=1e-9&tolerance=0&max_iterations=1000000"
    job_id = service.post(endless, BINARY, ASYNC).json()["id"]
    return {
        "predict": _fields(service.post(f"/predict?model_id={job_id}", _ROWS), "code"),
        "delete": service.send("DELETE", f"/models/{job_id}"),
        "after": service.get(f"/models/{job_id}"),
    }


def keys(service):
    def send(query, body=BINARY):
        return service.post(f"/train?{query}", body, {"Idempotency-Key": "weekly"})

    first = send("l2=1&ignore=b,c").json()["id"]
    return {
        "same": send("l2=1&ignore=b,c").json()["id"] == first,
        "respelt": send("ignore=b&ignore=c&l2=1.0").json().get("id") == first,
        "default-spelt-out": send("l2=1&ignore=b,c&degree=1").status_code,
        "other-options": send("l2=2&ignore=b,c"),
        "other-data": send("l2=1&ignore=b,c", BINARY + b"no,1,2,3\n"),
        "delete": service.send("DELETE", f"/models/{first}"),
        "deleted": send("l2=1&ignore=b,c"),
    }


def aliases(service):
    first, second = model_id(service, "numbers"), model_id(service, "gd")
    return {
        "create": service.send("PUT", "/aliases/Live", {"model_id": first}),
        "copy": service.send("PUT", "/aliases/spare", {"model_id": "Live"}),
        "predict": service.post("/predict?model_id=Live", _ROWS),
        "in-use": service.send("DELETE", f"/models/{first}"),
        "move": service.send("PUT", "/aliases/Live", {"model_id": second}),
        "moved": service.post("/predict", _ROWS | {"model_id": "Live"}),
        "old-version": service.get(f"/v2/models/Live/versions/{first}"),
        "listed": [a for a in service.get("/aliases").json()["aliases"] if a["name"] == "Live"],
        "delete": service.send("DELETE", "/aliases/Live"),
        "deleted": service.get("/models/Live"),
    }


def alias_not_moved(service):
    """The alias is set while the upload of an earlier training is still arriving."""
    target = {"model_id": model_id(service, "numbers")}

    def body():
        yield BINARY[:100]
        wait_until(lambda: "oddsmith_queue_depth 1" in service.get("/metrics").text)
        service.send("PUT", "/aliases/raced", target)
        yield BINARY[100:]

    wait_until(lambda: "oddsmith_queue_depth 0" in service.get("/metrics").text)
    return _fields(service.post("/train?alias=raced", content=body()), "options", "warnings")


def copies(service):
    def copy(name):
        file = service.get(f"/models/{model_id(service, name)}/npz").content
        imported = service.post("/models", file)
        return _fields(imported, "options", "columns", "coefficients", "warnings")

    return {name: copy(name) for name in ("polynomial", "regression", "libsvm")}


def pages(service):
    for name in ("first", "second", "third"):
        service.trained(name, lambda service: service.post("/train", BINARY))
    page = service.get("/models?limit=2")
    return {"first": page, "next": service.get(f"/models?limit=1&after={page.json()['next']}")}


def probes(service):
    routes = ["/health", "/ready", "/v2/health/live", "/v2/health/ready"]
    return {route: service.get(route) for route in routes} | {
        "/v2": _fields(service.get("/v2"), "name", "extensions"),
        "model": service.get(f"/v2/models/{model_id(service, 'numbers')}/ready"),
    }


def cases():
    steps = (job, failed_job, cancelled_job, aliases, alias_not_moved, copies, pages, probes)
    yield from (Case(f"lifecycle/{step.__name__}", step) for step in steps)
    yield Case("lifecycle/keys", keys, only=("same", "other-options", "other-data", "deleted"))
    yield Case("lifecycle/json_job", json_job, only=("options", "coefficients", "validation"))
