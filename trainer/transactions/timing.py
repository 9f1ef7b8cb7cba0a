"""Learn the population's pace, hours and weekdays."""

import numpy as np

from stream_detector.arrays import Floats
from stream_detector.features.transactions.calendar import DAYS, HOURS, Calendar
from stream_detector.features.transactions.pace import HASTE, HASTES, Pace
from stream_detector.features.transactions.timing import Timing
from stream_detector.features.week import DAY, WEEK, Week
from trainer.transactions.cohort import Cohort


def fit_timing(cohort: Cohort, field: str, zone: str) -> Timing:
    seconds = cohort.values.seconds
    return Timing(field=field, zone=zone, pace=_pace(cohort, seconds), calendar=_calendar(seconds, zone))


def _pace(cohort: Cohort, seconds: Floats) -> Pace:
    gaps = abs(np.diff(seconds)[np.diff(cohort.slots) == 0])
    gaps = gaps[~np.isnan(gaps)]
    # The longest are left out, as one wrong clock would outweigh all the rest.
    usual_gap = gaps.clip(max=np.quantile(gaps, 0.99, method="lower")).mean() if len(gaps) else 0
    pace = Pace(usual_gap=usual_gap or DAY, rarities=HASTES)
    _, notes = pace.judge(seconds, cohort.slots, cohort.state(pace.blank))
    hastes = np.sort(notes[notes[:, 0] > 0, HASTE])
    as_hasty = len(hastes) - hastes.searchsorted(HASTES)
    rarities = -np.log((as_hasty + np.exp(-HASTES)) / (len(hastes) + 1))  # with no gaps, as if by chance
    return pace.model_copy(update={"rarities": rarities})


def _calendar(seconds: Floats, zone: str) -> Calendar:
    calendar = Calendar(week=Week.in_zone(zone), shares=np.empty(0))
    hours = calendar.minutes(seconds := seconds[~np.isnan(seconds)]) // 60
    span = np.ptp(np.quantile(seconds, [0.01, 0.99])) if len(seconds) else 0
    shares = []
    for places, length, period in ((hours % HOURS, HOURS, DAY), (hours // HOURS, DAYS, WEEK)):
        # A history that is shorter than the cycle cannot tell which parts of it are quiet.
        counts = np.bincount(places, minlength=length) * (span >= 1.5 * period) + 1
        shares.append(counts / counts.sum())
    return calendar.model_copy(update={"shares": np.concatenate(shares)})
