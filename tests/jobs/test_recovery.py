"""Records that a dead process left, and that must not become models."""

from pathlib import Path

from oddsmith.store.ids import new_model_id
from tests.api.samples import FILE, ok
from tests.jobs.job_helpers import keyed, listed
from tests.server import wait_until

KEYED_RECORD = Path(__file__).parents[1] / "fixtures/store-1/jobs/0663829639af3f0e48458111c5baf2fd"
"""Its key is `week-12`."""


def assert_dropped(server, job_id, content, tmp_path):
    (tmp_path / "record").write_bytes(content)
    record = (tmp_path / "record").replace(server.store / "jobs" / job_id)
    wait_until(lambda: not record.exists())
    assert job_id not in listed(server.client)


def test_a_damaged_record_is_dropped(server, tmp_path):
    assert_dropped(server, new_model_id(), b'{"id":', tmp_path)


def test_a_job_whose_key_another_has_won_is_dropped(server, client, tmp_path):
    ok(client.post("/train", content=FILE, headers=keyed("week-12")), 201)
    assert_dropped(server, KEYED_RECORD.name, KEYED_RECORD.read_bytes(), tmp_path)
