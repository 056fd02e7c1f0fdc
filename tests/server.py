"""A real `oddsmith serve` process on a free loopback port."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
"""For the tests' own processes, where spinning threads would take the cores from the others."""

_OWN_SETTINGS = ("ODDSMITH_", "AWS_", *ONE_THREAD)


@dataclass(frozen=True)
class Server:
    url: str
    client: httpx.Client
    process: subprocess.Popen
    store: Path


def environment(settings):
    """This process's variables, with these settings in place of any that it came with."""
    inherited = {k: text for k, text in os.environ.items() if not k.startswith(_OWN_SETTINGS)}
    return inherited | {name: str(value) for name, value in settings.items()}


@contextmanager
def serve(store_dir, *args, launcher=(), **env):
    """Run the service on `store_dir`, with more command-line `args` and `ODDSMITH_*` variables."""
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    command = [*launcher, sys.executable, "-m", "oddsmith", "serve", "--host", "127.0.0.1"]
    command += ["--port", str(port), "--store", str(store_dir), *map(str, args)]
    with (
        subprocess.Popen(command, env=environment(env)) as process,
        httpx.Client(base_url=url, timeout=120, trust_env=False) as client,
    ):
        try:
            wait_until(lambda: _answers(client, process))
            yield Server(url, client, process, Path(store_dir))
        finally:
            process.terminate()
            try:
                process.wait(60)
            finally:
                process.kill()


def wait_until(condition, seconds=60):
    """Poll until `condition()` is true, and return its value."""
    deadline, pause = time.monotonic() + seconds, 0.002
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} seconds"
        time.sleep(pause := min(1.5 * pause, 0.05))
    return value


def free_port():
    """A port left in TIME_WAIT: a server can take it by number, but no other test is handed it."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = listener.getsockname()
        with socket.create_connection(address):
            listener.accept()[0].close()
    return address[1]


def _answers(client, process):
    assert process.poll() is None, f"the service ended with status {process.returncode}"
    try:
        return client.get("/health").is_success
    except httpx.TransportError:
        return False
