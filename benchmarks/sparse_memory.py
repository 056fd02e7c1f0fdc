"""Peak memory over HTTP: training on a wide LIBSVM file, and CSV predictions as a file grows.

Run `python -m benchmarks.sparse_memory`. It needs about 1 GB in the temporary folder, and fails if
training reaches 1.5 GB or if ten times the rows take a quarter more memory to score.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import memory_samples, service, upload

ROWS, ENTRIES, COLUMNS = 200_000, 50, 1_000_000
TRAINING_LIMIT = 1.5e9
SCORED_ROWS = 500_000, 5_000_000
MOST_GROWTH = 1.25


def write_libsvm(path):
    """Each row has one entry in each fiftieth of the columns, and a label from a true model."""
    rng = np.random.default_rng(0)
    truth, stride = rng.normal(size=COLUMNS), COLUMNS // ENTRIES
    line = "%d" + " %d:%.3f" * ENTRIES
    with path.open("w") as file:
        for _ in range(ROWS // 1000):
            places = rng.integers(stride, size=(1000, ENTRIES)) + stride * np.arange(ENTRIES)
            values = rng.uniform(0.1, 1, places.shape)
            labels = (truth[places] * values).sum(axis=1) + rng.logistic(size=1000) > 0
            pairs = np.dstack([places + 1, values]).reshape(1000, -1)
            np.savetxt(file, np.column_stack([labels, pairs]), line)
    return path


def write_customers(path, rows):
    """A distinct id for each row, a label, a category and two numbers."""
    rng = np.random.default_rng(0)
    cells = [
        f"{rng.integers(2)},plan {rng.integers(5)},{rng.normal():.4f},{rng.normal():.4f}\n"
        for _ in range(1000)
    ]
    with path.open("w") as file:
        file.write("id,left,plan,a,b\n")
        file.writelines(f"c{row:09},{cells[row % 1000]}" for row in range(rows))
    return path


def training_peak(folder):
    path = write_libsvm(folder / "wide.txt")
    with service(folder / "store") as (client, process), memory_samples(process) as samples:
        training = upload(client, "/train", path)["training"]
    if not training["converged"] or training["rows"] != ROWS:
        sys.exit("The fit did not reach the optimum on all rows.")
    show(f"Train on {ROWS:,} LIBSVM rows", path, max(samples))
    return max(samples)


def scoring_peak(folder, rows):
    sample = write_customers(folder / "sample.csv", 1000)
    path = write_customers(folder / "customers.csv", rows)
    with service(folder / "store") as (client, process), path.open("rb") as file:
        options = {"model_id": upload(client, "/train", sample, label="left")["id"], "keep": "id"}
        request = {"params": options, "content": file, "headers": {"Accept": "text/csv"}}
        with (
            memory_samples(process) as samples,
            client.stream("POST", "/predict", **request) as reply,
        ):
            lines = sum(piece.count(b"\n") for piece in reply.iter_bytes())
    if lines != rows + 1:
        sys.exit(f"/predict answered {reply.status_code} with {lines:,} lines.")
    show(f"Predict {rows:,} rows as CSV", path, max(samples))
    return max(samples)


def show(job, path, peak):
    print(f"| {job} | {path.stat().st_size / 1e6:.0f} MB | {peak / 1e6:.0f} MB |", flush=True)


if __name__ == "__main__":
    print("| Job | File | Peak memory |\n| --- | --- | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        trained = training_peak(Path(scratch))
        small, large = (scoring_peak(Path(scratch), rows) for rows in SCORED_ROWS)
    if trained >= TRAINING_LIMIT:
        sys.exit("Training took 1.5 GB or more.")
    if large > MOST_GROWTH * small:
        sys.exit("The memory for CSV predictions grew with the file.")
