"""The lag metric: how many records lie between what is delivered and the end of each partition."""

import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache

from stream_detector.errors import UserError
from stream_detector.service import metric_catalogue as catalogue
from stream_detector.service.metrics import Metrics
from stream_detector.transport.fetching import End
from stream_detector.transport.topics import Topics

STALE_SECONDS = 2


class Lag:
    """The ends normally come with each fetch. When they go stale, because the loop is blocked or a quota
    holds fetches back, a thread asks for them over a connection of its own."""

    def __init__(self, topic: str, connect: Callable[[], Topics], metrics: Metrics) -> None:
        self._topic, self._connection, self._metrics = topic, cache(connect), metrics
        self._lock = threading.RLock()
        self._delivered: Mapping[int, int] = {}
        self._ends: dict[int, End] = {}
        threading.Thread(target=self._refresh_stale_ends, name="lag", daemon=True).start()

    def report(self, delivered: Mapping[int, int], ends: Mapping[int, End]) -> None:
        with self._lock:
            self._delivered = delivered
            self._ends |= {key: max(end, self._ends.get(key, end)) for key, end in ends.items()}
            lags = {key: max(0, self._ends[key].offset - offset) for key, offset in delivered.items()}
            self._metrics.replace(catalogue.LAG, lags)

    def _refresh_stale_ends(self) -> None:
        while True:
            time.sleep(STALE_SECONDS / 2)
            with self._lock:
                now = time.time()
                stale = [key for key in self._delivered if now - self._ends[key].time > STALE_SECONDS]
            if stale:
                with suppress(UserError):  # in an outage the last lag stands, and the loop reports the cause
                    ends = self._connection().ends(self._topic, stale)
                    with self._lock:
                        self.report(self._delivered, {key: End(now, offset) for key, offset in ends.items()})
