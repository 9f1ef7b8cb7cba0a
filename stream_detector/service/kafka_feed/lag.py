"""How far delivery is behind each partition's end, kept true while the loop is held up."""

import threading
import time
from collections.abc import Callable, Mapping
from contextlib import closing, suppress

from stream_detector.errors import UserError
from stream_detector.service import metric_catalogue as catalogue
from stream_detector.service.metrics import Labels, Metrics
from stream_detector.transport.topics import Topics

STALE_SECONDS = 2


class Lag:
    """The loop learns the ends from its fetches. When it cannot fetch, a thread asks the brokers for them."""

    def __init__(self, topic: str, connect: Callable[[], Topics], metrics: Metrics) -> None:
        self._topic, self._connect, self._metrics = topic, connect, metrics
        self._lock = threading.Lock()
        self._delivered: Mapping[int, int] = {}
        self._reported = time.monotonic()
        threading.Thread(target=self._watch, name="lag", daemon=True).start()

    def report(self, delivered: Mapping[int, int], ends: Mapping[int, int]) -> None:
        with self._lock:
            self._delivered, self._reported = delivered, time.monotonic()
            self._export(ends)

    def _export(self, ends: Mapping[int, int]) -> None:
        lags: dict[Labels, float] = {
            (key,): max(0, ends[key] - offset) for key, offset in self._delivered.items()
        }
        self._metrics.replace(catalogue.LAG, lags)

    def _is_stale(self) -> bool:
        return bool(self._delivered) and time.monotonic() - self._reported > STALE_SECONDS

    def _watch(self) -> None:
        while True:
            time.sleep(STALE_SECONDS / 2)
            if self._is_stale():
                # If the brokers are away too, the last lag stands, and the loop reports the outage.
                with suppress(UserError), closing(self._connect()) as topics:
                    self._follow(topics)

    def _follow(self, topics: Topics) -> None:
        while self._is_stale():
            delivered = self._delivered
            ends = topics.ends(self._topic, delivered)
            with self._lock:
                if delivered is self._delivered:
                    self._export(ends)
            time.sleep(STALE_SECONDS / 2)
