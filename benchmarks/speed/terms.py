"""`features=auto` against boosted trees and InterpretML's Explainable Boosting Machine (EBM).

A table is a CSV file with a 0/1 label first. Row `i` is in fold `i % 3`, and the out-of-fold
probabilities are pooled. Our time is the whole request; the peers' is their fit alone.
"""

import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss, roc_auc_score

from benchmarks.harness import memory_samples, service, upload
from benchmarks.speed import workloads
from benchmarks.speed.measure import curl, interleaved, report, timed

_MOST_LEVELS = 255
"""HistGradientBoosting takes no category with more."""


def accuracy(folder, options):
    _compare(folder, options, "HistGradientBoosting", _boosted)


def ebm(folder, options):
    """On the first fold alone, as each of its fits takes minutes."""
    from interpret.glassbox import ExplainableBoostingClassifier

    _compare(folder, options, "EBM", ExplainableBoostingClassifier, folds=1)


def scale(folder, options):
    """Time 500,000 rows against the booster's defaults; then a tenth of them, and 1,000 columns."""
    path, costs = folder / "table", []
    for rows in 50_000, 500_000:
        frame, fresh = workloads.bent(options.seed, rows), workloads.bent(options.seed + 1, 50_000)
        frame.to_parquet(path)
        with service(folder / "store") as (client, process):
            client.post("/train", content=b"0 1\n1 2\n").raise_for_status()
            ours = partial(timed, partial(curl, client, "/train", path, features="auto"))
            with memory_samples(process) as samples:
                ours()
            peer = HistGradientBoostingClassifier(random_state=0)
            theirs = partial(timed, peer.fit, frame.iloc[:, 1:], frame["y"])
            models, peers = interleaved(options.rounds, ours, theirs)
            fresh.to_parquet(path)
            loss = curl(client, "/error-rate", path, model_id=models[0][1]["id"])["log_loss"]
        seconds = [each for each, _ in models]
        costs.append((np.median(seconds), max(samples) - samples[0]))
        rival = log_loss(fresh["y"], peer.predict_proba(fresh.iloc[:, 1:]))
        work, note = f"{rows:,} x 25", f"log loss on fresh rows {loss:.4f} and {rival:.4f}"
        report(work, seconds, "HistGradientBoosting", [each for each, _ in peers], note=note)
    time, memory = np.divide(costs[1], costs[0])
    print(f"ten times the rows: time {time:.1f}x, peak above idle {memory:.1f}x")
    workloads.bent(options.seed, 10_000, numbers=995).to_parquet(path)
    with service(folder / "store") as (client, _):
        seconds, model = timed(partial(curl, client, "/train", path, features="auto"))
    print(f"10,000 x 1,000: {seconds:.1f} s, {len(model['feature_names']):,} features")


def _boosted():
    """Early stopping at a low rate, which suits small tables far better than its defaults."""
    return HistGradientBoostingClassifier(
        learning_rate=0.05, max_iter=1000, early_stopping=True, random_state=0
    )


def _compare(folder, options, peer, make, folds=3):
    if not (paths := sorted(options.tables.glob("*.csv")) if options.tables else []):
        print("Skipped: name a folder of CSV files in --tables.", file=sys.stderr)
        return
    print(f"AUC, log loss and seconds a fit | plain | auto | {peer}")
    found = []
    with service(folder / "store") as (client, _):
        client.post("/train?features=auto", content=b"0 1\n1 2\n").raise_for_status()
        for path in paths:
            y = pd.read_csv(path).iloc[:, 0].to_numpy()
            sides = [partial(_ours, client, path, folder, kind) for kind in ("plain", "auto")]
            found.append([_pooled(side, y, folds) for side in (*sides, partial(_peer, make, path))])
            _print(path.stem, found[-1])
    _print("mean", means := np.mean(found, axis=0))
    print(f"auto is {means[2, 2] / means[1, 2]:.2f}x as fast as {peer}")


def _pooled(side, y, folds):
    chances, seconds, own = np.zeros(len(y)), 0, np.arange(len(y)) % 3
    for fold in range(folds):
        took, chances[own == fold] = side(own == fold)
        seconds += took / folds
    y, chances = y[own < folds], chances[own < folds]
    return roc_auc_score(y, chances), log_loss(y, chances), seconds


def _ours(client, path, folder, features, held_out):
    header, *lines = path.read_bytes().splitlines(keepends=True)
    for name, chosen in ("train", ~held_out), ("test", held_out):
        (folder / name).write_bytes(header + b"".join(lines[at] for at in chosen.nonzero()[0]))
    seconds, model = timed(partial(upload, client, "/train", folder / "train", features=features))
    scored = upload(client, "/predict", folder / "test", model_id=model["id"])
    return seconds, np.array(scored["probabilities"])[:, 1]


def _peer(make, path, held_out):
    frame = pd.read_csv(path)
    y = frame.pop(frame.columns[0])
    for name in frame.select_dtypes(exclude="number"):
        is_small = frame[name].nunique() <= _MOST_LEVELS
        frame = frame.astype({name: "category"}) if is_small else frame.drop(columns=name)
    with warnings.catch_warnings(action="ignore"):
        seconds, model = timed(make().fit, frame[~held_out], y[~held_out])
        return seconds, model.predict_proba(frame[held_out])[:, 1]


def _print(name, sides):
    figures = (f"{auc:.4f} {loss:.4f} {seconds:6.2f}" for auc, loss, seconds in sides)
    print(f"{name:<18}", *figures, sep=" | ", flush=True)
