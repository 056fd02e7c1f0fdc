import os
from pathlib import Path

import pytest

from tests.s3 import s3_server
from tests.server import serve


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One service for every test that needs no settings of its own."""
    with serve(tmp_path_factory.mktemp("store")) as running:
        yield running


@pytest.fixture(scope="session")
def client(server):
    return server.client


@pytest.fixture(scope="session")
def data():
    """The folder of public datasets, which are not part of the repository."""
    folder = os.environ.get("ODDSMITH_TEST_DATA")
    if not folder:
        pytest.skip("set ODDSMITH_TEST_DATA to the folder of public datasets")
    return Path(folder)


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    """One S3 server. Each test takes a prefix of its own from `s3.new_url()`."""
    with s3_server(tmp_path_factory.mktemp("s3")) as running:
        yield running
