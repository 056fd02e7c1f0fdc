"""Recipe 2 at full size over HTTP: three trainers' errors, and the memory that scoring takes.

Run `python -m benchmarks.recipe2`. It needs about 4 GB in the temporary folder, and fails if the
service reaches 1 GB while it scores the 1.9 GB file.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import ODDSMITH, memory_samples, service, upload

TRAINING_ROWS = 10_000
TEST_ROWS = 100_000
MEMORY_LIMIT = 10**9
DESCENT = {
    "learning_rate": 10,
    "max_iterations": 500,
    "tolerance": 0,
    "init": "ones",
    "standardize": False,
    "l2": 0,
}
TRAINERS = {
    "Fixed step, log loss": DESCENT,
    "Fixed step, squared loss": {**DESCENT, "loss": "squared"},
    "No options": {},
}


def generate(path, rows):
    command = [ODDSMITH, "generate", "--features=1000", f"--rows={rows}", f"--output={path}"]
    subprocess.run(command, check=True)
    return path


def report(folder):
    """Print a row for each trainer, and return the highest memory reading."""
    training_file = generate(folder / "train.txt", TRAINING_ROWS)
    test_file = generate(folder / "test.txt", TEST_ROWS)
    print(f"The test file has {test_file.stat().st_size / 1e9:.2f} GB.\n")
    print("| Trainer | Error on the test file | On the unseen rows | Peak memory in scoring |")
    print("| --- | --- | --- | --- |")
    peaks = []
    with service(folder / "store") as (client, process):
        for name, options in TRAINERS.items():
            model_id = upload(client, "/train", training_file, **options)["id"]
            seen = upload(client, "/error-rate", training_file, model_id=model_id)
            with memory_samples(process) as samples:
                whole = upload(client, "/error-rate", test_file, model_id=model_id)
            # The test file begins with the training rows, so the rest follows by subtraction.
            unseen = (whole["errors"] - seen["errors"]) / (whole["rows"] - seen["rows"])
            peaks.append(max(samples))
            print(
                f"| {name} | {whole['error_rate']:.4f} | {unseen:.4f} | {peaks[-1] / 1e6:.0f} MB |"
            )
    return max(peaks)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        if report(Path(scratch)) >= MEMORY_LIMIT:
            sys.exit("Scoring took 1 GB or more.")
