"""Train, predict, delete and send bad input for minutes, and watch what the service holds.

python benchmarks/soak.py [--minutes 3] [--rate 40]
"""

import argparse
import random
import statistics
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
from harness import service

CLIENTS = 4
MODELS_EACH = 5
PARTS = 6
ASYNC = {"Prefer": "respond-async"}


def table(chance, rows):
    points = ([chance.gauss(0, 1) for _ in range(5)] for _ in range(rows))
    lines = (f"{int(sum(x) + chance.gauss(0, 1) > 0)},{','.join(map(str, x))}\n" for x in points)
    return "".join(["y,a,b,c,d,e\n", *lines]).encode()


class User:
    """One client, with a few models of its own."""

    def __init__(self, client, seed):
        self.client = client
        self.chance = random.Random(seed)
        self.files = [table(self.chance, rows) for rows in (50, 1_000, 20_000)]
        self.models = []
        self.alias = f"user{seed}"

    def run(self, until, pause):
        self.client.post("/train", params={"alias": self.alias}, content=self.files[0])
        actions = {self.predict: 60, self.score: 12, self.train: 10, self.err: 12, self.look: 6}
        while time.monotonic() < until:
            self.chance.choices(list(actions), list(actions.values()))[0]()
            time.sleep(pause)

    def train(self):
        headers = self.chance.choice([{}, ASYNC])
        reply = self.client.post("/train", content=self.file(), headers=headers)
        if reply.is_success:
            self.models.append(reply.json()["id"])
        if len(self.models) > MODELS_EACH:  # Now and then it is a job that is still running.
            self.client.delete(f"/models/{self.models.pop(self.chance.choice([0, 0, 0, -1]))}")

    def predict(self):
        rows = [[self.chance.gauss(0, 1)] * 5] * self.chance.choice([1, 1, 100])
        self.client.post("/predict", json={"model_id": self.model(), "instances": rows})

    def score(self):
        route = self.chance.choice(["/predict", "/error-rate"])
        headers = self.chance.choice([{}, {"Accept": "text/csv"}])
        self.client.post(f"{route}?model_id={self.model()}", content=self.file(), headers=headers)

    def err(self):
        junk = self.chance.randbytes(2_000)
        body = self.chance.choice(
            [b"", junk, b"\x1f\x8b" + junk, b'{"instances": [[1,', self.file() + b"1,2\n" + junk]
        )
        route = self.chance.choice(["/train", "/models", f"/predict?model_id={self.model()}"])
        self.client.post(route, content=body)

    def look(self):
        model = f"/models/{self.model()}"
        self.client.get(self.chance.choice(["/models", "/metrics", model, f"{model}/npz"]))

    def file(self):
        return self.chance.choice(self.files)

    def model(self):
        return self.chance.choice([self.alias, *self.models])


def holdings(process, store):
    """Resident MiB, open files, processes, and MiB in the store beside its models."""
    memory = handles = temporary = 0
    family = [process, *process.children(recursive=True)]
    for member in family:
        with suppress(psutil.Error):
            memory += member.memory_info().rss
            handles += member.num_fds()
    with suppress(FileNotFoundError):
        for file in Path(store).rglob("*"):
            if file.is_file() and file.parent.name != "models":
                temporary += file.stat().st_size
    return memory / 2**20, handles, len(family), temporary / 2**20


def report(samples, statuses, at_rest):
    print("| Part of the run | Memory, MiB | Open files | Processes | Temporary MiB |")
    print("| --- | --- | --- | --- | --- |")
    size = len(samples) // PARTS
    rows = {
        f"{part + 1} of {PARTS}": map(
            statistics.median, zip(*samples[part * size : (part + 1) * size], strict=True)
        )
        for part in range(PARTS)
    }
    for name, (memory, handles, processes, temporary) in (rows | {"At rest": at_rest}).items():
        print(f"| {name} | {memory:.0f} | {handles:.0f} | {processes:.0f} | {temporary:.2f} |")
    print(f"\n{len(statuses):,} requests, by status: {dict(sorted(Counter(statuses).items()))}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--minutes", type=float, default=3)
    parser.add_argument("--rate", type=float, default=40, help="the most actions a second")
    arguments = parser.parse_args()
    statuses, samples = [], []
    with (
        tempfile.TemporaryDirectory() as store,
        service(store) as (client, process),
        ThreadPoolExecutor(CLIENTS) as pool,
    ):
        client.timeout = httpx.Timeout(60)
        client.event_hooks["response"].append(lambda reply: statuses.append(reply.status_code))
        users = [User(client, seed) for seed in range(CLIENTS)]
        until = time.monotonic() + 60 * arguments.minutes
        runs = [pool.submit(user.run, until, CLIENTS / arguments.rate) for user in users]
        while time.monotonic() < until:
            samples.append(holdings(process, store))
            time.sleep(0.5)
        for run in runs:
            run.result()  # A dropped connection ends the benchmark with its error.
        time.sleep(3)
        report(samples, statuses, holdings(process, store))
    failures = sum(status >= 500 for status in statuses)
    print(f"5xx replies: {failures}")
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
