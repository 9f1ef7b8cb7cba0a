"""Where in the local week an instant falls."""

from bisect import bisect_left
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np

from stream_detector.arrays import Floats, Integers
from stream_detector.compiled import compiled
from stream_detector.stored import Stored, Tensor

DAY = 86_400
WEEK = 7 * DAY
_EPOCH_IN_WEEK = 3 * DAY
"""Weeks start on Monday, and 1970 began on a Thursday."""
_YEAR_2100 = 4_102_444_800


class Week(Stored):
    """A time zone's UTC offsets as a table, which compiled code can read with no time zone database."""

    changes: Tensor
    """The instants, in seconds, at which the zone's offset changes."""
    offsets: Tensor
    """In seconds: before the first change, and after each."""

    @classmethod
    def in_zone(cls, name: str) -> "Week":
        zone = ZoneInfo(name)

        def offset(second: int) -> float:
            shift = datetime.fromtimestamp(second, zone).utcoffset()
            return shift.total_seconds() if shift else 0.0

        changes, offsets = [], [offset(0)]
        for start in range(0, _YEAR_2100, WEEK):
            if offset(start + WEEK) != offsets[-1]:
                week = range(start, start + WEEK)
                changes.append(start + bisect_left(week, True, key=lambda at: offset(at) != offsets[-1]))
                offsets.append(offset(start + WEEK))
        return cls(changes=np.array(changes, np.float64), offsets=np.array(offsets))

    def since_monday(self, seconds: Floats) -> Integers:
        """In whole seconds, or -1 for a missing time."""
        return _since_monday(seconds, self.changes, self.offsets)


@compiled
def _since_monday(seconds: Floats, changes: Floats, offsets: Floats) -> Integers:
    elapsed = np.full(len(seconds), -1, np.int64)
    for row, instant in enumerate(seconds):
        if not np.isnan(instant):
            local = instant + offsets[np.searchsorted(changes, instant, side="right")]
            elapsed[row] = (np.int64(np.floor(local)) + _EPOCH_IN_WEEK) % WEEK
    return elapsed
