import time

import pytest

from oddsmith.errors import InvalidError, NotFoundError
from oddsmith.store.folder import FolderStore
from oddsmith.store.ids import new_model_id
from oddsmith.store.jobs import Failure, Job, Receipt


@pytest.fixture
def store(tmp_path):
    return FolderStore(tmp_path / "store")


@pytest.fixture
def file(tmp_path):
    def file(text):
        (tmp_path / "scratch").write_text(text)
        return tmp_path / "scratch"

    return file


@pytest.fixture
def claim(store, file):
    claim = store.jobs.admit(new_model_id(), 1)
    job = Job(id=claim.id, data_sha256="", is_json=False, charset=None, options={})
    store.jobs.add(job, file("rows"))
    yield claim
    claim.release()


def test_a_job_has_one_holder_and_fills_the_queue_even_with_none(store, claim):
    assert store.jobs.adopt() == []
    claim.release()
    assert store.jobs.admit(new_model_id(), 1) is None
    (heir,) = store.jobs.adopt()
    assert store.jobs.upload(heir.id).read_text() == "rows"
    heir.release()


def test_a_job_that_is_tried_twice_is_published_once(store, claim, file):
    store.jobs.publish(claim.id, file("first"))
    store.jobs.publish(claim.id, file("second"))
    assert store.path(claim.id).read_text() == "first"


def test_a_deleted_job_comes_back_neither_as_a_model_nor_as_a_failure(store, claim, file):
    store.delete(claim.id)
    store.jobs.publish(claim.id, file("late"))
    store.jobs.fail(claim.id, Failure.of(InvalidError("late", "Too late.")))
    assert store.newest(10, None) == []
    with pytest.raises(NotFoundError):
        store.find(claim.id)


def test_a_key_is_bound_once_and_forgotten_only_when_old_and_its_job_has_ended(store, claim):
    first = Receipt(key="a" * 64, request="", model_id=claim.id)
    assert store.jobs.bind(first) == first
    assert store.jobs.bind(first.model_copy(update={"model_id": new_model_id()})) == first
    store.forget(time.time_ns())
    store.delete(claim.id)
    claim.release()
    store.forget(time.time_ns() - 3600 * 10**9)
    assert store.jobs.receipt(first.key) == first
    store.forget(time.time_ns())
    assert store.jobs.receipt(first.key) is None
