import pytest

from tests.api.samples import train


@pytest.fixture(scope="session")
def model_id(client):
    """A model that tests may use but not delete."""
    return train(client)["id"]
