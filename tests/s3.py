"""A real S3 server, SeaweedFS, on loopback. Its `s3` fixture is in `conftest.py`."""

import os
import secrets
import shutil
import socket
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.server import free_port, wait_until

BUCKET = "oddsmith"
KEYS = {"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy-secret"}


@dataclass(frozen=True)
class S3:
    port: int

    @property
    def env(self):
        """With an endpoint and keys, nothing looks for a cloud host or for other credentials."""
        endpoint = f"http://127.0.0.1:{self.port}"
        return KEYS | {
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_ENDPOINT_URL_S3": endpoint,
            "AWS_REGION": "us-east-1",
            "AWS_ALLOW_HTTP": "true",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_METADATA_ENDPOINT": endpoint,  # For the tests that take the keys away.
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
        }

    def new_url(self):
        """A prefix that no other test uses."""
        return f"s3://{BUCKET}/{secrets.token_hex(6)}"

    def objects(self, url):
        """An obstore client for what is under a URL."""
        from obstore.store import S3Store

        with self.variables():
            return S3Store.from_url(url, retry_config={"max_retries": 0})

    @contextmanager
    def variables(self):
        """Set `env` in this process, in place of any AWS variables that it came with."""
        with pytest.MonkeyPatch.context() as patch:
            for name in [name for name in os.environ if name.startswith("AWS_")]:
                patch.delenv(name)
            for name, value in self.env.items():
                patch.setenv(name, value)
            yield


def find_weed():
    return shutil.which(os.environ.get("ODDSMITH_TEST_WEED", "weed"))


@contextmanager
def s3_server(folder):
    pytest.importorskip("obstore", reason="the `s3` extra is not installed")
    if not (weed := find_weed()):
        pytest.skip("put SeaweedFS's `weed` on PATH, or name it in ODDSMITH_TEST_WEED")
    services = "master", "volume", "filer", "s3"
    ports = {f"{name}.{kind}": free_port() for name in services for kind in ("port", "port.grpc")}
    command = [weed, "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3"]
    command += ["-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=64"]
    command += ["-volume.max=64", "-s3.port.iceberg=0"]
    command += ["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]
    command += [f"-{name}={port}" for name, port in ports.items()]
    with (
        (folder / "log").open("wb") as log,
        subprocess.Popen(command, cwd=folder, env=KEYS, stdout=log, stderr=log) as process,
    ):
        try:
            s3 = S3(ports["s3.port"])
            wait_until(lambda: _takes_writes(s3, process, folder))
            yield s3
        finally:
            process.kill()
            for port in ports.values():  # It has no flag to put these elsewhere.
                for file in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                    file.unlink()


def _takes_writes(s3, process, folder):
    """The first write makes the bucket. The first conditional one takes over ten seconds."""
    from obstore.exceptions import BaseError

    assert process.poll() is None, (folder / "log").read_text()[-2000:]
    try:
        with socket.create_connection(("127.0.0.1", s3.port)):
            objects = s3.objects(s3.new_url())
            return objects.put("plain", b"1") and objects.put("conditional", b"1", mode="create")
    except (BaseError, OSError):
        return False
