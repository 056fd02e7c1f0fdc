"""Training on ten times the memory budget, against the same training in memory."""

import os
from functools import partial
from unittest import mock

from benchmarks.harness import memory_samples, service
from benchmarks.speed import workloads
from benchmarks.speed.measure import curl, interleaved, report, timed


def run(folder, options):
    x, y = workloads.tall(options.seed, 2.5)
    workloads.save(x, y, folder / "data")
    budget = x.nbytes // 10
    with (
        service(folder / "roomy") as (roomy, _),
        mock.patch.dict(os.environ, ODDSMITH_MEMORY_BYTES=str(budget)),
        service(folder / "tight") as (tight, process),
    ):
        sides = (
            partial(timed, curl, client, "/train", folder / "data") for client in (tight, roomy)
        )
        spilled, whole = interleaved(options.rounds, *sides)
        busiest = max(process.children(), key=lambda worker: worker.cpu_times().user)
        with memory_samples(busiest, 0.005) as samples:
            curl(tight, "/train", folder / "data")
    (_, model), (_, expected) = spilled[0], whole[0]
    report(
        f"{x.nbytes / 1e6:,.0f} MB with a budget of {budget / 1e6:,.0f} MB",
        [seconds for seconds, _ in spilled],
        "ours in memory",
        [seconds for seconds, _ in whole],
        note=f"engines {model['training']['engine']} and {expected['training']['engine']}, same "
        f"weights: {model['coefficients'] == expected['coefficients']}, the worker's peak "
        f"{max(samples) / 1e6:.0f} MB",
    )
