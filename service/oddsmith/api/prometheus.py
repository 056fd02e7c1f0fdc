"""The service's Prometheus metrics. No client can make the set of labels grow unbounded.

Several serving processes count in files, in the folder that PROMETHEUS_MULTIPROC_DIR names.
"""

import os
from collections.abc import Iterable
from functools import cache, partial
from pathlib import Path

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

from oddsmith.limits import MAX_METERED_MODELS
from oddsmith.schemas.replies import Notice
from oddsmith.store.files import locked

OTHER = "other"
_METHODS = {"GET", "HEAD", "POST", "PUT", "DELETE"}
_LATENCIES = (0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 60, 600)
_FITS = (0.01, 0.1, 1, 10, 60, 600, 3600)


class ServiceMetrics:
    def __init__(self) -> None:
        folder = os.environ.get("PROMETHEUS_MULTIPROC_DIR")
        self._shared = Path(folder) if folder else None
        self._models: set[str] = set()
        self._registry = own = CollectorRegistry()
        if self._shared:
            self._registry = CollectorRegistry()
            MultiProcessCollector(self._registry)  # type: ignore[no-untyped-call]
        counter = partial(Counter, namespace="oddsmith", registry=own)
        histogram = partial(Histogram, namespace="oddsmith", registry=own)
        requests = counter("requests", "Requests.", ["method", "route", "status"])
        latency = histogram("request_seconds", "Latency.", ["method", "route"], buckets=_LATENCIES)
        # `labels` checks its arguments on every call, which costs more than the counting.
        self._requests, self._latency = cache(requests.labels), cache(latency.labels)
        self._rows = cache(counter("rows", "Rows predicted or measured.", ["model"]).labels)
        self._warnings = counter("row_warnings", "Rows warned of.", ["model", "code"])
        self._training = histogram("training_seconds", "Fits' time.", ["outcome"], buckets=_FITS)
        self._depth = Gauge(
            "oddsmith_queue_depth", "Unfinished jobs.", registry=own, multiprocess_mode="mostrecent"
        )

    def answered(self, method: str, route: str, status: int, seconds: float) -> None:
        method = method if method in _METHODS else OTHER
        self._requests(method, route, status).inc()
        self._latency(method, route).observe(seconds)

    def scored(self, model_id: str, rows: int, warnings: Iterable[Notice]) -> None:
        model = self._label(model_id)
        self._rows(model).inc(rows)
        for warning in warnings:
            self._warnings.labels(model, warning.code).inc(warning.count or 1)

    def trained(self, outcome: str, seconds: float) -> None:
        self._training.labels(outcome).observe(seconds)

    def text(self, queue_depth: float) -> bytes:
        self._depth.set(queue_depth)
        return generate_latest(self._registry)

    def _label(self, model_id: str) -> str:
        """Give a model's label: its id for the first models to score, alike in every process."""
        if model_id not in self._models and len(self._models) < MAX_METERED_MODELS:
            if self._shared is None:
                self._models.add(model_id)
            else:
                self._models = _enrol(self._shared, model_id)
        return model_id if model_id in self._models else OTHER


def _enrol(folder: Path, model_id: str) -> set[str]:
    with locked(folder / "models"):
        models = {file.name for file in (folder / "models").iterdir()}
        if len(models) < MAX_METERED_MODELS:
            (folder / "models" / model_id).touch()
            models.add(model_id)
    return models
