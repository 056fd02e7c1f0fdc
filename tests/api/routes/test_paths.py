"""No id, alias or file name reaches outside the store."""

import http.client
import shutil
from urllib.parse import quote

from tests.api.samples import FILE, ok, predict, train
from tests.server import serve


def status(server, method, target, body=None):
    """httpx would resolve the dots before sending."""
    connection = http.client.HTTPConnection("127.0.0.1", server.client.base_url.port, timeout=60)
    try:
        connection.request(method, target, body, {"Content-Type": "application/json"})
        return connection.getresponse().status
    finally:
        connection.close()


def test_path_tricks_neither_read_nor_write_outside_the_store(tmp_path):
    with serve(tmp_path / "store") as server:
        client = server.client
        model_id = train(client, alias="inside")["id"]
        # These would answer as a model and as an alias, if a name could lead to them.
        shutil.copy(server.store / "models" / f"{model_id}.npz", tmp_path / "outside.npz")
        shutil.copy(server.store / "aliases" / "inside", tmp_path / "outside")
        before = {file: file.read_bytes() for file in tmp_path.glob("outside*")}
        target = f'{{"model_id": "{model_id}"}}'
        names = ["../../outside", "../../new", str(tmp_path / "outside"), "..\\..\\outside", ".."]
        for name in [*names, "inside/../../../outside", "inside\0", "inside\n"]:
            for sent in {quote(name), quote(name, safe=""), quote(quote(name, safe=""))}:
                for method, path, body in [
                    ("GET", f"/models/{sent}", None),
                    ("GET", f"/models/{sent}/npz", None),
                    ("DELETE", f"/models/{sent}", None),
                    ("PUT", f"/aliases/{sent}", target),
                    ("DELETE", f"/aliases/{sent}", None),
                    ("GET", f"/static-offline-docs/{'../' * 12}{sent}", None),
                ]:
                    assert status(server, method, path, body) in (404, 422), (method, path)
            assert predict(client, name).status_code in (404, 422)
            assert client.put("/aliases/a", json={"model_id": name}).status_code in (404, 422)
            assert client.post("/train", params={"alias": name}, content=FILE).status_code == 422
        for name in names:
            headers = {"Idempotency-Key": name}
            ok(client.post("/train", files={"file": (name, FILE)}, headers=headers), 201)
        assert {file: file.read_bytes() for file in tmp_path.iterdir() if file.is_file()} == before
        assert [alias["name"] for alias in ok(client.get("/aliases"))["aliases"]] == ["inside"]
