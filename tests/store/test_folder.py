import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from oddsmith.errors import NotFoundError
from oddsmith.store.folder import FolderStore
from oddsmith.store.ids import creation_time, new_model_id
from oddsmith.store.scratch import scratch_folder


@pytest.fixture
def store(tmp_path):
    return FolderStore(tmp_path / "store")


@pytest.fixture
def publish(store, tmp_path):
    def publish():
        model_id = new_model_id()
        (tmp_path / model_id).write_text("weights")
        store.publish(model_id, tmp_path / model_id)
        return model_id

    return publish


def test_an_id_holds_its_creation_time():
    assert datetime.now(UTC) <= creation_time(new_model_id()) <= datetime.now(UTC)


@pytest.mark.parametrize("name", ["../../outside", "..", "", "a/b", "a\0"])
def test_no_name_reaches_outside_the_store(store, publish, tmp_path, name):
    model_id = publish()
    outside = [tmp_path / "outside", tmp_path / "outside.npz"]
    for file in outside:
        file.write_text(f"{model_id} 1\n")
    for call in (store.find, store.path, store.delete, store.delete_alias):
        with pytest.raises(NotFoundError):
            call(name)
    with pytest.raises(NotFoundError):
        store.move_alias(name, model_id)
    assert [file.read_text() for file in outside] == [f"{model_id} 1\n"] * 2


def test_aliases_that_differ_in_case_have_file_names_that_differ_in_more(store, publish, tmp_path):
    targets = {"Iris": publish(), "iris": publish()}
    for name, model_id in targets.items():
        store.move_alias(name, model_id)
    assert store.aliases() == targets
    assert len({file.name.lower() for file in (tmp_path / "store/aliases").iterdir()}) == 2


def test_of_two_moves_of_an_alias_the_one_asked_for_later_wins_in_either_order(store, publish):
    early, late = publish(), publish()
    assert store.move_alias("a", early, asked_at=1)
    assert store.move_alias("a", late, asked_at=2)
    assert not store.move_alias("a", early, asked_at=1)
    assert store.aliases() == {"a": late}


def test_a_deleted_alias_stays_deleted_until_a_later_request(store, publish):
    model_id = publish()
    store.move_alias("a", model_id)
    began = time.time_ns()
    store.delete_alias("a")
    assert not store.move_alias("a", model_id, asked_at=began)
    assert store.aliases() == {}
    assert store.move_alias("a", model_id, asked_at=time.time_ns())


def test_a_damaged_alias_harms_no_other_and_can_be_set_again(store, publish, tmp_path):
    model_id = publish()
    store.move_alias("sound", model_id)
    (tmp_path / "store/aliases/damaged").write_bytes(b"\xff../x")
    assert store.aliases() == {"sound": model_id}
    store.move_alias("damaged", model_id)
    assert store.find("damaged").model_id == model_id


def test_of_a_racing_delete_and_alias_move_exactly_one_wins(store, publish):
    with ThreadPoolExecutor(2) as threads:
        for _ in range(50):
            model_id = publish()
            race = [
                threads.submit(store.move_alias, "a", model_id),
                threads.submit(store.delete, model_id),
            ]
            assert [runner.exception() for runner in race].count(None) == 1


def test_scratch_folders_of_the_dead_go_and_those_of_the_living_stay(tmp_path):
    (tmp_path / "dead").mkdir()
    (tmp_path / "dead/upload").touch()
    with scratch_folder(tmp_path) as first, scratch_folder(tmp_path) as second:
        assert set(tmp_path.iterdir()) == {first, second}
    assert list(tmp_path.iterdir()) == []
