"""The values of the catalogue's metrics.

Prometheus's own metric classes can neither count a whole array into a histogram nor swap a table of series
at once, so this is a collector.
"""

import threading
from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np
from prometheus_client import core
from prometheus_client.registry import Collector

from stream_detector.arrays import Floats
from stream_detector.service.metric_catalogue import CATALOGUE, Metric

Labels: TypeAlias = tuple[object, ...]


class Metrics(Collector):
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._series: dict[Metric, dict[Labels, float]] = {
            metric: {} if metric.labels else {(): 0} for metric in CATALOGUE
        }
        self._buckets = {metric: np.zeros(len(metric.buckets) + 1) for metric in CATALOGUE if metric.buckets}

    def add(self, metric: Metric, amount: float = 1, *labels: object) -> None:
        with self._lock:
            series = self._series[metric]
            series[labels] = series.get(labels, 0) + amount

    def set(self, metric: Metric, value: float) -> None:
        self.replace(metric, {(): value})

    def replace(self, metric: Metric, series: Mapping[Any, float]) -> None:
        """Set all of a metric's series, dropping any other. A key is a label value or a tuple of them."""
        labelled = {key if isinstance(key, tuple) else (key,): value for key, value in series.items()}
        with self._lock:
            self._series[metric] = labelled

    def observe(self, metric: Metric, values: Floats) -> None:
        ordered = np.sort(values)
        counts = ordered.searchsorted((*metric.buckets, np.inf), "right")
        with self._lock:
            self._buckets[metric] += counts
            self._series[metric][()] += float(ordered.sum())

    def collect(self) -> Iterator[core.Metric]:
        with self._lock:
            return iter([self._family(metric) for metric in CATALOGUE])

    def _family(self, metric: Metric) -> core.Metric:
        series = self._series[metric]
        if metric.type == "histogram":
            bounds = [*(str(float(bound)) for bound in metric.buckets), "+Inf"]
            buckets = list(zip(bounds, self._buckets[metric].tolist(), strict=True))
            return core.HistogramMetricFamily(metric.name, metric.help, buckets, series[()])
        kind = core.CounterMetricFamily if metric.type == "counter" else core.GaugeMetricFamily
        family = kind(metric.name, metric.help, labels=metric.labels)
        for labels, value in series.items():
            family.add_metric([str(label) for label in labels], value)
        return family
