"""The worker processes of a real service."""

import sys

import psutil
import pytest

from tests.api.calls import (
    ENDLESS,
    FILE,
    LONG_FILE,
    ok,
    open_request,
    predict,
    reply_text,
    temporary_files,
    train,
)
from tests.server import serve, wait_until


def workers(server):
    return psutil.Process(server.process.pid).children()


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_for_the_fit(server):
    """A fit has begun once one worker has used far more time than starting up takes."""
    idle = max(worker.cpu_times().user for worker in workers(server))
    return wait_until(lambda: [w for w in workers(server) if w.cpu_times().user > idle + 1])[0]


@pytest.mark.skipif(sys.platform != "linux", reason="reads the process's memory map")
def test_the_serving_process_loads_neither_scipy_nor_pyarrow(server, client):
    def packages(process):
        paths = " ".join(region.path for region in process.memory_maps())
        return {name for name in ("numpy", "scipy", "pyarrow") if f"/{name}/" in paths}

    model_id = train(client)["id"]
    ok(predict(client, model_id))
    ok(client.get(f"/models/{model_id}"))
    ok(client.get("/models"))
    assert packages(psutil.Process(server.process.pid)) == {"numpy"}
    assert any("pyarrow" in packages(worker) for worker in workers(server))


def test_all_else_goes_on_during_a_fit_which_stops_when_its_client_leaves(server, client):
    model_id = train(client)["id"]
    with open_request(server, ENDLESS, LONG_FILE):
        busy = wait_for_the_fit(server)
        ok(client.get("/health"))
        ok(predict(client, model_id))
        ok(client.post("/error-rate", params={"model_id": model_id}, content=FILE))
        newest = train(client)["id"]
        assert is_alive(busy)
    wait_until(lambda: not is_alive(busy) and not temporary_files(server), 10)
    assert ok(client.get("/models?limit=1"))["models"][0]["id"] == newest


def test_a_dead_worker_fails_its_own_request_and_is_replaced(server, client):
    train(client)
    with open_request(server, ENDLESS, LONG_FILE) as connection:
        wait_for_the_fit(server).kill()
        reply = reply_text(connection)
    assert reply.startswith("HTTP/1.1 500")
    assert "worker_died" in reply
    assert temporary_files(server) == []
    train(client)


def test_workers_that_die_while_idle_fail_nothing(server, client):
    for worker in workers(server):
        worker.kill()
    train(client)


def test_a_stopped_service_says_so_to_a_long_fit_and_leaves_no_worker_or_file(tmp_path):
    with serve(tmp_path) as server, open_request(server, ENDLESS, LONG_FILE) as connection:
        wait_until(lambda: temporary_files(server))
        started = workers(server)
        server.process.terminate()
        assert "shutting_down" in reply_text(connection)
        server.process.wait(20)
    assert started
    assert not any(map(is_alive, started))
    assert list((tmp_path / "tmp").iterdir()) == []


def test_a_killed_service_takes_its_workers_along_and_the_next_one_clears_up(tmp_path):
    with serve(tmp_path) as server:
        train(server.client)
        with open_request(server, ENDLESS, LONG_FILE):
            wait_for_the_fit(server)
            started = workers(server)
            server.process.kill()
            wait_until(lambda: not any(map(is_alive, started)), 10)
    assert temporary_files(server)
    with serve(tmp_path) as server:
        assert temporary_files(server) == []
