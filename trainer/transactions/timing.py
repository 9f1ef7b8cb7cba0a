"""Learn the population's pace, hours and weekdays."""

from bisect import bisect_left
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np

from stream_detector.arrays import Floats
from stream_detector.features.transactions.calendar import DAYS, HOURS, Calendar
from stream_detector.features.transactions.pace import HASTE, HASTES, Pace
from stream_detector.features.transactions.timing import Timing, as_seconds
from trainer.transactions.cohort import Cohort

_DAY = 86_400
_WEEK = DAYS * _DAY
_YEAR_2100 = 4_102_444_800


def fit_timing(cohort: Cohort, field: str, zone: str) -> Timing:
    seconds = as_seconds(cohort.columns[field])
    return Timing(field=field, zone=zone, pace=_pace(cohort, seconds), calendar=_calendar(seconds, zone))


def _pace(cohort: Cohort, seconds: Floats) -> Pace:
    gaps = abs(np.diff(seconds)[np.diff(cohort.slots) == 0])
    gaps = gaps[~np.isnan(gaps)]
    # The longest are left out, as one wrong clock would outweigh all the rest.
    usual_gap = gaps.clip(max=np.quantile(gaps, 0.99, method="lower")).mean() if len(gaps) else 0
    pace = Pace(usual_gap=usual_gap or _DAY, rarities=HASTES)
    _, notes = pace.judge(seconds, cohort.slots, cohort.state(pace.blank))
    hastes = np.sort(notes[notes[:, 0] > 0, HASTE])
    as_hasty = len(hastes) - hastes.searchsorted(HASTES)
    rarities = -np.log((as_hasty + np.exp(-HASTES)) / (len(hastes) + 1))  # with no gaps, as if by chance
    return pace.model_copy(update={"rarities": rarities})


def _calendar(seconds: Floats, zone: str) -> Calendar:
    changes, offsets = _offsets(ZoneInfo(zone))
    calendar = Calendar(changes=changes, offsets=offsets, shares=np.empty(0))
    hours = calendar.minutes(seconds := seconds[~np.isnan(seconds)]) // 60
    span = np.ptp(np.quantile(seconds, [0.01, 0.99])) if len(seconds) else 0
    shares = []
    for places, length, period in ((hours % HOURS, HOURS, _DAY), (hours // HOURS, DAYS, _WEEK)):
        # A history that is shorter than the cycle cannot tell which parts of it are quiet.
        counts = np.bincount(places, minlength=length) * (span >= 1.5 * period) + 1
        shares.append(counts / counts.sum())
    return calendar.model_copy(update={"shares": np.concatenate(shares)})


def _offsets(zone: ZoneInfo) -> tuple[Floats, Floats]:
    """As a table, so that scoring needs neither a library call per batch nor the same zone database."""

    def offset(second: int) -> float:
        shift = datetime.fromtimestamp(second, zone).utcoffset()
        return shift.total_seconds() if shift else 0.0

    changes, offsets = [], [offset(0)]
    for start in range(0, _YEAR_2100, _WEEK):
        if offset(start + _WEEK) != offsets[-1]:
            week = range(start, start + _WEEK)
            changes.append(start + bisect_left(week, True, key=lambda second: offset(second) != offsets[-1]))
            offsets.append(offset(start + _WEEK))
    return np.array(changes, np.float64), np.array(offsets)
