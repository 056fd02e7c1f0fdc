import pytest

from tests.replicas.relay import relay_to
from tests.store.places import Bucket


@pytest.fixture
def bucket(s3, tmp_path):
    return Bucket(s3, tmp_path)


@pytest.fixture
def relay(s3):
    with relay_to(s3) as running:
        yield running
