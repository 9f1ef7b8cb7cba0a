"""The service: read, score, publish, commit."""

import time
from collections.abc import Mapping, Sequence
from typing import Protocol

from stream_detector.detection.alert import Alert
from stream_detector.detection.detector import Detector
from stream_detector.detection.health import Health
from stream_detector.detection.verdicts import Verdicts
from stream_detector.events.batch import Events
from stream_detector.service.reporting import Reporter
from stream_detector.service.status import Status
from stream_detector.service.stopping import Interrupted

TICK_SECONDS = 1
TICK_SPACING = 50
"""The pause between ticks is at least this many times a tick's own CPU time, which grows with the state."""


class Feed(Protocol):
    """Where events come from and alerts go. A method that meets an outage waits, and may be `Interrupted`."""

    @property
    def detector(self) -> Detector:
        """Holds the state of the partitions that `read` yields, and of no others."""

    @property
    def finished(self) -> bool: ...

    @property
    def serving(self) -> bool:
        """Whether an event sent now would be scored."""

    def read(self) -> Events | None:
        """A bounded batch, or None after a fraction of a second."""

    def publish(self, alerts: Sequence[Alert]) -> None:
        """Waits only while too much is undelivered."""

    def complete(self, verdicts: Verdicts) -> None:
        """Publish the scores and dead letters of the last batch, whose alerts have been published."""

    def caught_up(self) -> Mapping[int, float]:
        """The partitions with no lag, and the time up to which each has been read."""

    def health(self) -> Health:
        """The detector's health, with incidents under the ids that were published."""

    def reload(self) -> None:
        """Switch to the model folder's current version, if it is another."""

    def commit(self) -> None:
        """Commit the offsets whose alerts are delivered. It is called at every turn, so it seldom waits."""

    def finish(self, between_batches: bool) -> None:
        """Deliver and commit. State is saved only if no batch was left half done."""


def serve(feed: Feed, reporter: Reporter, status: Status) -> None:
    next_tick, between_batches = 0.0, True
    try:
        while not (status.stop.requested or feed.finished):
            if events := feed.read():
                verdicts = feed.detector.detect(events)
                for alerts in verdicts.alerts_in_parts():
                    feed.publish(alerts)
                    reporter.count_alerts(alerts)
                feed.complete(verdicts)
                reporter.count_events(verdicts)
            if time.monotonic() >= next_tick:
                feed.reload()
                next_tick = _tick(feed, reporter)
            feed.commit()
            status.note_turn(feed.serving)
    except Interrupted:
        between_batches = False
    status.finishing = True
    status.note_turn(serving=False)
    feed.finish(between_batches)


def _tick(feed: Feed, reporter: Reporter) -> float:
    """The periodic work: raise silence alerts and update the gauges. Returns when it is next due."""
    started = time.thread_time()
    for partition, read_until in feed.caught_up().items():
        if silences := feed.detector.silences(partition, read_until):
            feed.publish(silences)
            reporter.count_alerts(silences)
    reporter.update_gauges(feed.detector.model, feed.health())
    return time.monotonic() + min(max(TICK_SECONDS, TICK_SPACING * (time.thread_time() - started)), 10)
