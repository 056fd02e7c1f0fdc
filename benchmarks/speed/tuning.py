"""`l2=auto` and `l1=auto` against `LogisticRegressionCV`, on the same grid and the same folds.

The peer has its fastest solver and core count, at the loosest tolerance at which its whole curve
of held-out losses is as close to the exact one as ours is, or within 1e-4 of it.
"""

import warnings
from functools import partial

import numpy as np
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import KFold

from benchmarks.harness import service
from benchmarks.speed import workloads
from benchmarks.speed.measure import curl, in_a_child, interleaved, report, timed

SOLVERS = {"l2": ("newton-cholesky", "lbfgs", "newton-cg"), "l1": ("liblinear", "saga")}
ROWS = {"l2": 0.1, "l1": 0.01}


def run(folder, options):
    with service(folder / "store") as (client, _):
        for penalty in SOLVERS:
            _compare(client, folder / "data", penalty, options)


def _compare(client, path, penalty, options):
    x, y = workloads.tall(options.seed, ROWS[penalty])
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    workloads.save(x, y, path)
    ours = partial(
        curl, client, "/train", path, shuffle=False, standardize=False, **{penalty: "auto"}
    )
    tuning, exact = ours()["tuning"], np.array(ours(tolerance=1e-14)["tuning"]["losses"])
    our_miss = np.abs(tuning["losses"] / exact - 1).max()
    peer = partial(_peer, x, y, penalty, tuning["values"])
    best = 60, None, None
    for solver in SOLVERS[penalty]:
        for tolerance in 1e-2, 1e-3, 1e-4, 1e-5, 1e-6:
            seconds, losses = peer(solver, tolerance, 1, best[0]) or (np.inf, None)
            if seconds < best[0] and np.abs(losses / exact - 1).max() > max(our_miss, 1e-4):
                continue
            best = min(best, (seconds, solver, tolerance), key=lambda found: found[0])
            break
    if best[1] is None:
        print(f"{penalty}=auto: no solver of the peer was accurate within {best[0]} s")
        return
    jobs = 2 if (peer(*best[1:], 2, best[0]) or [np.inf])[0] < best[0] else 1
    models, peers = interleaved(options.rounds, ours, partial(peer, *best[1:], jobs))
    report(
        f"{penalty}=auto on {len(y):,} x {x.shape[1]}",
        [model["training"]["fit_seconds"] for model in models],
        f"{best[1]} at {best[2]:g} with n_jobs={jobs}",
        [seconds for seconds, _ in peers],
        note=f"curves off by {our_miss:.0e} and {np.abs(peers[0][1] / exact - 1).max():.0e}",
    )


def _peer(x, y, penalty, values, solver, tolerance, jobs, limit=None):
    """Its seconds, and its mean held-out loss at each value."""

    def fit():
        warnings.simplefilter("ignore")
        search = LogisticRegressionCV(
            Cs=1 / (0.8 * len(y) * np.array(values)),
            l1_ratios=(float(penalty == "l1"),),
            cv=KFold(5),
            scoring="neg_log_loss",
            solver=solver,
            tol=tolerance,
            max_iter=10_000,
            intercept_scaling=100,
            n_jobs=jobs,
            random_state=0,
            use_legacy_attributes=False,
        )
        seconds, _ = timed(search.fit, x, y)
        return seconds, -search.scores_.reshape(5, -1).mean(axis=0)

    return in_a_child(fit, limit)
