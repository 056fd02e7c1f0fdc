import psutil

from oddsmith.workers.memory import usable_memory


def test_the_tightest_limit_of_the_groups_above_the_process_counts(tmp_path):
    (tmp_path / "membership").write_text("0::/outer/inner\n")
    (tmp_path / "outer/inner").mkdir(parents=True)
    (tmp_path / "outer/inner/memory.max").write_text("max\n")
    assert usable_memory(tmp_path, tmp_path / "membership") == psutil.virtual_memory().total
    (tmp_path / "outer/memory.max").write_text("1000000\n")
    assert usable_memory(tmp_path, tmp_path / "membership") == 1_000_000


def test_a_version_1_limit_counts(tmp_path):
    (tmp_path / "memory").mkdir()
    (tmp_path / "memory/memory.limit_in_bytes").write_text("2000000\n")
    assert usable_memory(tmp_path, tmp_path / "absent") == 2_000_000
