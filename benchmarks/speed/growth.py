"""Time and memory at ten times the rows, and a dense fit's peak against its matrix."""

import statistics

from benchmarks.harness import memory_samples, service
from benchmarks.speed import workloads
from benchmarks.speed.measure import curl, timed

SCALES = {workloads.tall: (0.3, 3), workloads.classes: (1, 10)}


def run(folder, options):
    for workload, scales in SCALES.items():
        small, large = (_measure(folder, workload, scale, options) for scale in scales)
        growth = ", ".join(f"{name} {large[name] / small[name]:.1f}x" for name in small)
        print(
            f"{workload.__name__} at ten times the rows: {growth} | the larger one's peak, all "
            f"processes together, is {large['peak'] / large['matrix']:.2f}x its float64 matrix of "
            f"{large['matrix'] / 1e6:,.0f} MB",
            flush=True,
        )


def _measure(folder, workload, scale, options):
    x, y = workload(options.seed, scale)
    workloads.save(x, y, folder / "data")
    with service(folder / "store") as (client, process):
        runs = [timed(curl, client, "/train", folder / "data") for _ in range(options.rounds)]
    with service(folder / "store") as (client, process):
        client.post("/train", content=b"0 1\n1 2\n").raise_for_status()
        with memory_samples(process) as samples:
            curl(client, "/train", folder / "data")
    return {
        "matrix": x.nbytes,
        "request": statistics.median(seconds for seconds, _ in runs),
        "fit": statistics.median(model["training"]["fit_seconds"] for _, model in runs),
        "peak": max(samples),
        "peak above idle": max(samples) - samples[0],
    }
