import pytest

from oddsmith.store.ids import new_model_id
from tests.store.places import Bucket, Folder


@pytest.fixture(params=["folder", "bucket"])
def place(request, tmp_path):
    if request.param == "folder":
        return Folder(tmp_path)
    return Bucket(request.getfixturevalue("s3"), tmp_path)


@pytest.fixture
def store(place):
    return place.open()


@pytest.fixture
def other(place):
    """The same store, as another process or replica has it."""
    return place.open()


@pytest.fixture
def publish(store, tmp_path):
    def publish():
        model_id = new_model_id()
        (tmp_path / model_id).write_text("weights")
        store.publish(model_id, tmp_path / model_id)
        return model_id

    return publish
