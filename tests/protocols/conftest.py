import pytest

from tests.api.samples import train
from tests.protocols.models import FILES

collect_ignore = ["clients"]  # `make test-clients` runs them, in an environment of their own.


@pytest.fixture(scope="session")
def models(client):
    """The id of a model of each kind. Its alias is `served-KIND`."""
    tasks = {"regression": {"task": "regression"}}
    return {
        kind: train(client, text, alias=f"served-{kind}", **tasks.get(kind, {}))["id"]
        for kind, text in FILES.items()
    }
