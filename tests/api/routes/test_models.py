import pytest

from tests.api.samples import FILE, ok, predict, problem, temporary_files, train
from tests.server import serve


def test_a_model_is_at_its_location_until_it_is_deleted(client):
    response = client.post("/train", content=FILE)
    model, location = ok(response, 201), response.headers["location"]
    assert ok(client.get(location)) == model
    ok(predict(client, model["id"]))

    assert client.delete(location).status_code == 204
    for reply in (
        client.get(location),
        client.get(f"{location}/npz"),
        client.delete(location),
        predict(client, model["id"]),
    ):
        problem(reply, 404, "unknown_model")


def test_models_are_listed_newest_first_in_pages(client):
    ids = [train(client)["id"] for _ in range(4)][::-1]
    first = ok(client.get("/models?limit=2"))
    client.delete(f"/models/{first['next']}")
    second = ok(client.get("/models", params={"limit": 2, "after": first["next"]}))
    assert [model["id"] for model in first["models"] + second["models"]] == ids
    assert ok(client.get("/models", params={"after": "0" * 32})) == {"models": [], "next": None}


@pytest.mark.parametrize(
    ("query", "code"),
    [("limit=0", "bad_option"), ("after=..", "bad_option"), ("limt=1", "unknown_option")],
)
def test_a_wrong_page_is_refused(client, query, code):
    problem(client.get(f"/models?{query}"), 422, code)


@pytest.mark.parametrize("as_form", [False, True])
def test_a_download_imports_under_a_new_id_and_scores_alike(client, model_id, as_form):
    npz = client.get(f"/models/{model_id}/npz").content
    body = {"files": {"file": npz}} if as_form else {"content": npz}
    response = client.post("/models", **body)
    copy = ok(response, 201)
    assert copy["id"] > model_id
    assert ok(client.get(response.headers["location"])) == copy
    assert ok(predict(client, copy["id"])) == ok(predict(client, model_id)) | {
        "model_id": copy["id"]
    }


def test_what_fails_stores_nothing(server, client, model_id):
    npz = client.get(f"/models/{model_id}/npz").content
    before = set(server.store.rglob("*"))
    for body in (FILE, npz[:-50], '{"instances": []}'):
        problem(client.post("/models", content=body), 422, "bad_model")
    ok(client.post("/train?alias=never", content="1 2\n1 3\n"), 422)
    assert set(server.store.rglob("*")) == before


@pytest.mark.slow
def test_a_restart_keeps_models_and_aliases_and_isolates_a_damaged_file(tmp_path):
    with serve(tmp_path) as server:
        damaged = train(server.client)["id"]
        sound = train(server.client, alias="kept")["id"]
        before = ok(predict(server.client, "kept"))
    file = tmp_path / "models" / f"{damaged}.npz"
    file.write_bytes(file.read_bytes()[:100])
    (tmp_path / "models" / "notes.npz").write_text("not ours")

    with serve(tmp_path) as server:
        client = server.client
        assert ok(predict(client, "kept")) == before
        listed = ok(client.get("/models"))["models"]
        assert [(m["id"], m["status"]) for m in listed] == [(sound, "ready"), (damaged, "failed")]
        assert listed[1]["error"]["code"] == "damaged_model"
        for reply in (
            client.get(f"/models/{damaged}"),
            client.get(f"/models/{damaged}/npz"),
            client.put("/aliases/kept", json={"model_id": damaged}),
            client.post("/error-rate", params={"model_id": damaged}, content=FILE),
            predict(client, damaged),
        ):
            assert damaged in problem(reply, 409, "damaged_model")
        assert client.delete(f"/models/{damaged}").status_code == 204
        assert len(ok(client.get("/models"))["models"]) == 1
        assert temporary_files(server) == []
