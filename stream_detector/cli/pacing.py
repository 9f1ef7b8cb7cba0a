"""Hold output to a number of events a second."""

import time
from collections.abc import Iterator

_STEP_SECONDS, _LONGEST_SLEEP = 0.005, 0.25


class Pacer:
    def __init__(self, rate: float | None) -> None:
        self._rate, self._due = rate, time.monotonic()

    def slices(self, count: int) -> Iterator[slice]:
        """Parts of a batch, each when it is due. A long wait yields empty ones, so that a stop is noticed."""
        if not (self._rate and count):
            yield slice(count)
            return
        step = max(1, round(self._rate * _STEP_SECONDS))
        for first in range(0, count, step):
            while (wait := self._due - time.monotonic()) > _LONGEST_SLEEP:
                time.sleep(_LONGEST_SLEEP)
                yield slice(0)
            time.sleep(max(wait, 0))
            yield slice(first, first + step)
            # After a stall, catch up by at most a second, so that the reader is not flooded.
            self._due = max(self._due, time.monotonic() - 1) + min(step, count - first) / self._rate
