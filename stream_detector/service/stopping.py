"""SIGTERM and SIGINT as a request that the loop answers between batches."""

import signal
import time


class Interrupted(BaseException):
    """Raised to stop in the middle of a batch. As a BaseException, it passes handlers of ordinary errors."""


class Stop:
    def __init__(self) -> None:
        self.requested_at: float | None = None
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._request)

    @property
    def requested(self) -> bool:
        return self.requested_at is not None

    def _request(self, number: int, _: object) -> None:
        self.requested_at = self.requested_at or time.monotonic()
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a second Ctrl-C does not wait
