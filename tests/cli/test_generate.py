import io
import subprocess
import sys

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

from oddsmith.cli.generate import generate

app = typer.Typer()
app.command()(generate)


def run(**options):
    return CliRunner().invoke(app, [f"--{name}={value}" for name, value in options.items()])


def lines(**options):
    result = run(**options)
    assert result.exit_code == 0, result.output
    return result.stdout.splitlines()


def test_rows_are_uniform_draws_at_full_precision_labelled_by_the_boundary():
    random = np.random.default_rng(7)
    weights, intercept = random.uniform(-100, 100, 300), random.uniform(-100, 100)
    features = random.uniform(-10, 10, (1000, 300))

    table = np.loadtxt(io.StringIO(run(rows=1000, features=300, seed=7).stdout))

    np.testing.assert_array_equal(table[:, 1:], features)
    np.testing.assert_array_equal(table[:, 0], features @ weights + intercept > 0)


def test_a_line_is_a_bare_label_then_features_each_followed_by_a_space():
    written = lines(rows=20, features=2)
    assert len(written) == 20
    for line in written:
        label, _, _, end = line.split(" ")
        assert label in ("0", "1")
        assert end == ""


def test_a_shorter_file_is_the_start_of_a_longer_one_and_skip_gives_the_rest():
    assert lines(rows=150) + lines(rows=170, skip=150) == lines(rows=320)


def test_a_file_gets_what_standard_output_would(tmp_path):
    path = tmp_path / "rows.txt"
    assert lines(rows=5, features=3, output=path) == []
    assert path.read_text().splitlines() == lines(rows=5, features=3)


@pytest.mark.parametrize("bad", [{"rows": 0}, {"features": 0}, {"seed": -1}, {"skip": -1}])
def test_a_bad_option_leaves_an_existing_file_alone(tmp_path, bad):
    path = tmp_path / "rows.txt"
    path.write_text("kept")
    assert run(output=path, **bad).exit_code == 2
    assert path.read_text() == "kept"


def test_an_unwritable_file_is_a_message_not_a_traceback(tmp_path):
    result = run(rows=1, output=tmp_path / "absent" / "rows.txt")
    assert isinstance(result.exception, SystemExit)
    assert result.exit_code != 0


def test_importing_the_command_does_not_load_numpy():
    code = "import sys, oddsmith.cli.generate; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
