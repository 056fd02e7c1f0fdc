import json

import pytest

from tests.api.samples import (
    FILE,
    FORM,
    ok,
    open_request,
    predict,
    problem,
    reply_text,
    temporary_files,
    train,
)
from tests.server import serve, wait_until


def test_an_alias_works_wherever_an_id_does(client):
    model = train(client, alias="everywhere")
    assert ok(client.get("/models/everywhere")) == model
    assert model["id"] in client.get("/models/everywhere/npz").headers["content-disposition"]
    assert ok(predict(client, "everywhere"))["model_id"] == model["id"]
    assert ok(client.post("/error-rate?model_id=everywhere", content=FILE))["rows"] == 8
    copy = ok(client.put("/aliases/Copy", json={"model_id": "everywhere"}))
    assert copy == {"name": "Copy", "model_id": model["id"]}
    assert copy in ok(client.get("/aliases"))["aliases"]


def test_a_model_cannot_be_deleted_while_an_alias_points_to_it(client):
    location = f"/models/{train(client, alias='held')['id']}"
    assert "'held'" in problem(client.delete(location), 409, "model_in_use")
    assert client.delete("/aliases/held").status_code == 204
    problem(client.delete("/aliases/held"), 404, "unknown_alias")
    assert client.delete(location).status_code == 204


def test_the_target_may_be_sent_as_curl_sends_it_or_in_the_query(client, model_id):
    ok(client.put("/aliases/a", content=json.dumps({"model_id": model_id}), headers=FORM))
    ok(client.put("/aliases/a", params={"model_id": model_id}))


@pytest.mark.parametrize("name", [".hidden", "a b", "a%0A", "a" * 65, "0" * 32])
def test_a_bad_name_is_refused(client, model_id, name):
    problem(client.put(f"/aliases/{name}", json={"model_id": model_id}), 422, "bad_option")


@pytest.mark.parametrize(
    ("body", "status", "code"),
    [
        ("", 422, "missing_option"),
        ("[]", 422, "bad_json"),
        ('{"model": "a"}', 422, "unknown_option"),
        ('{"model_id": "absent"}', 404, "unknown_model"),
        pytest.param(" " * 10_000, 413, "json_too_large", id="long"),
    ],
)
def test_a_bad_target_is_refused(client, body, status, code):
    problem(client.put("/aliases/refused", content=body), status, code)


def test_training_moves_an_alias_but_not_when_it_fails(client):
    train(client, alias="retrained")
    second = train(client, alias="retrained")
    ok(client.post("/train?alias=retrained", content="1 2\n1 3\n"), 422)
    assert ok(client.get("/models/retrained"))["id"] == second["id"]


def test_training_leaves_an_alias_that_was_moved_after_it_began(server, client, model_id):
    start = FILE * 50_000
    with open_request(server, "/train?alias=raced", start, len(start + FILE)) as connection:
        wait_until(lambda: temporary_files(server))
        ok(client.put("/aliases/raced", json={"model_id": model_id}))
        connection.sendall(FILE.encode())
        reply = reply_text(connection)
    assert reply.startswith("HTTP/1.1 201")
    assert "alias_not_moved" in reply
    assert ok(client.get("/models/raced"))["id"] == model_id


@pytest.mark.slow
def test_another_process_on_the_store_is_seen_at_once(server, client):
    old = train(client, alias="shared")["id"]
    with serve(server.store) as other:
        assert ok(predict(other.client, "shared"))["model_id"] == old
        new = train(client, alias="shared")["id"]
        assert ok(predict(other.client, "shared"))["model_id"] == new
        client.delete(f"/models/{old}")
        problem(predict(other.client, old), 404, "unknown_model")
