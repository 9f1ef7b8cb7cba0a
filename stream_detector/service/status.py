"""Whether the service is alive, ready or stalled, and how long it waits for what it depends on."""

import math
import time

from stream_detector.errors import UserError
from stream_detector.service import logs
from stream_detector.service import metric_catalogue as catalogue
from stream_detector.service.metrics import Metrics
from stream_detector.service.stopping import Interrupted, Stop
from stream_detector.transport.retrying import UnavailableError

STALL_SECONDS = 2
"""A shorter wait is ordinary."""
REMINDER_SECONDS = 30
STOP_SECONDS = 10
"""How long a stopping service tries to deliver and commit."""
BATCH_JOB_SECONDS = 60
"""How long --until-caught-up waits out a stall."""
BUSY_SECONDS = 30
STUCK_SECONDS = 300


class Status:
    def __init__(self, metrics: Metrics, stop: Stop, waits_for_ever: bool) -> None:
        self.stop = stop
        self.finishing = False
        self._metrics = metrics
        self._longest_wait = math.inf if waits_for_ever else BATCH_JOB_SECONDS
        self._serving = False
        self._last_alive = time.monotonic()
        self._last_stall = -math.inf
        self._stalls: dict[str, str] = {}
        self._seen_this_turn: set[str] = set()
        self._logged: dict[str, float] = {}
        self._export()

    def on_wait(self, problem: UnavailableError, waited: float) -> None:
        """The service's wait policy: report a stall, and give up only to stop or in a batch job."""
        now = self._last_alive = time.monotonic()
        if waited < STALL_SECONDS:
            return
        if self.stop.requested and not self.finishing:
            raise Interrupted
        if now - (self.stop.requested_at or now) > STOP_SECONDS:
            raise UserError(
                f"stopped before the last events were committed, so they will be read again: {problem}"
            )
        if waited > self._longest_wait:
            raise problem
        self._last_stall = now
        self._seen_this_turn.add(problem.cause)
        self._stalls = self._stalls | {problem.cause: str(problem)}
        if now - self._logged.get(problem.cause, -math.inf) > REMINDER_SECONDS:
            self._logged[problem.cause] = now
            logs.warning("stalled", cause=problem.cause, problem=str(problem), seconds=round(waited))
            self._export()

    def note_turn(self, serving: bool) -> None:
        """Call this at each turn of the loop. A stall that was not reported during that turn has ended."""
        self._last_alive = time.monotonic()
        ended = self._stalls.keys() - self._seen_this_turn
        self._seen_this_turn.clear()
        for cause in ended:
            del self._logged[cause]
            logs.info("recovered", cause=cause)
        if ended or serving != self._serving:
            self._stalls = {cause: problem for cause, problem in self._stalls.items() if cause not in ended}
            self._serving = serving
            self._export()
        if serving and not self._stalls:
            self._metrics.set(catalogue.LAST_PROGRESS, time.time())

    def seconds_since_stall(self) -> float:
        return time.monotonic() - self._last_stall

    def why_not_ready(self) -> str | None:
        if stalls := self._stalls:
            return "stalled: " + "; ".join(stalls.values())
        if not self._serving:
            return "stopping" if self.finishing else "starting, or taking over partitions"
        return "busy" if time.monotonic() - self._last_alive > BUSY_SECONDS else None

    def why_not_alive(self) -> str | None:
        """Waiting for Kafka is not a fault here, since a restart would not cure it."""
        return "the loop has stopped turning" if time.monotonic() - self._last_alive > STUCK_SECONDS else None

    def _export(self) -> None:
        self._metrics.set(catalogue.READY, self.why_not_ready() is None)
        self._metrics.replace(catalogue.STALLED, {key: key in self._stalls for key in catalogue.STALL_CAUSES})
