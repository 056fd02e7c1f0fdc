"""A store that the release wrote opens whole."""

import pytest

from tests.released import saved_store
from tests.released.compare import PROMISE, load
from tests.released.promises import STORE, STORE_IDS, STORE_REPLIES
from tests.released.service import running

IDS = load(STORE_IDS)
FAILURES = {"failed": "ragged_row", "doomed-job": "unknown_column"}


@pytest.fixture(scope="module")
def service():
    with running(store=STORE) as started:
        yield started


def test_the_saved_jobs_are_unfinished():
    unfinished = {IDS[name] for name in saved_store.UNFINISHED}
    assert {file.name for file in (STORE / "jobs").iterdir()} == unfinished
    assert unfinished.isdisjoint(file.stem for file in (STORE / "models").iterdir())


@pytest.mark.slow
def test_models_aliases_and_resumed_jobs_are_as_in_the_release(service):
    replies = saved_store.replies(service, IDS)
    differences = list(PROMISE.differences(load(STORE_REPLIES), replies))
    assert not differences, "\n".join(differences[:50])


@pytest.mark.slow
def test_a_key_stands_for_the_same_request_and_no_other(service):
    for name in saved_store.JOBS:
        same = saved_store.submit(service, name)
        if name in FAILURES:
            assert (same.status_code, same.json()["code"]) == (422, FAILURES[name])
        else:
            assert (same.status_code, same.json().get("id")) == (201, IDS[name]), name
        for change in ({"more": "&max_iterations=77"}, {"tail": b"\n"}):
            other = saved_store.submit(service, name, **change)
            assert (other.status_code, other.json().get("code")) == (422, "idempotency_key_reused")
    assert len(service.get("/models").json()["models"]) == len(IDS)
