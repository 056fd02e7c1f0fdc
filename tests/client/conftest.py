import pytest

from oddsmith import Client


@pytest.fixture(scope="session")
def api(server):
    with Client(server.url, http=server.client) as client:
        yield client
