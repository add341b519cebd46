"""Count a server's requests and predictions, for Prometheus."""

from collections.abc import Callable
from functools import lru_cache
from itertools import chain
from typing import Any

import prometheus_client as prometheus

from tallybayes._formats import inert
from tallybayes._model.model import Model
from tallybayes._server.served import ServedModel
from tallybayes._tasks.measures import as_count

_SECONDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5)


class Metrics:
    """The metrics of one served model, which any thread may add to."""

    def __init__(self, served: ServedModel) -> None:
        self._registry = registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=registry)
        options: dict[str, Any] = {"namespace": "tallybayes", "registry": registry}
        self._requests = prometheus.Counter("requests", "Requests answered.", ["route", "status"], **options)
        self._seconds = prometheus.Histogram(
            "request_seconds", "Time to answer.", ["route"], buckets=_SECONDS, **options
        )
        self._predicted = prometheus.Counter("predicted_rows", "Rows classified.", **options)
        by_class = prometheus.Counter("predictions", "Rows given each class or label.", ["class"], **options)
        # Prometheus is slower to find a counter than to add to it.
        self._of_class = lru_cache(None, typed=True)(lambda label: by_class.labels(inert(label)))
        self._unsure = prometheus.Counter("unsure_predictions", "Rows given no class or label.", **options)
        rows = prometheus.Gauge("model_rows", "Rows that the model has learned.", **options)
        rows.set_function(lambda: as_count(served.model.rows))
        damaged = prometheus.Gauge("model_file_damaged", "1 while the model's file does not open.", **options)
        damaged.set_function(lambda: served.damaged)

    def recorder(self, route: str) -> Callable[[int, float], None]:
        """Return a function that records the status and the seconds of one of a route's requests."""
        times, done = self._seconds.labels(route), self._requests.labels(route, 200)

        def record(status: int, seconds: float) -> None:
            (done if status == 200 else self._requests.labels(route, status)).inc()
            times.observe(seconds)

        return record

    def count(self, model: Model, predictions: list[Any]) -> None:
        """Count some rows' predictions."""
        self._predicted.inc(len(predictions))
        given = chain.from_iterable(own or [None] for own in predictions) if model.multilabel else predictions
        for label in given:
            (self._of_class(label) if model.has_class(label) else self._unsure).inc()

    def text(self) -> bytes:
        return prometheus.generate_latest(self._registry)
