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

_OWN_SETTINGS = ("ODDSMITH_", "AWS_")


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
    port = _free_port()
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
                process.wait(20)
            finally:
                process.kill()


def wait_until(condition, seconds=60):
    """Poll until `condition()` is true, and return its value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} seconds"
        time.sleep(0.02)
    return value


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def _answers(client, process):
    assert process.poll() is None, f"the service ended with status {process.returncode}"
    try:
        return client.get("/health").is_success
    except httpx.TransportError:
        return False
