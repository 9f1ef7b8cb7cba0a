"""What is known of a series, which is one channel of one device, and of each of its readings."""

from typing import Any, TypeAlias

import numpy as np

from stream_detector.arrays import Array, Tensors

Record: TypeAlias = Any
"""One item of an array of any type below."""

VIEWS = 8
LEVEL, RELATION, STEP, SHIFT, DISCORD, TREND, NOISE, FIRST = range(VIEWS)
"""The ways in which a reading can be far out.

LEVEL is against the device's offset and the season, RELATION against its other channels, and STEP against the
last readings. SHIFT, DISCORD and TREND are the moving averages of those three, and NOISE is that of the
steps' size. FIRST is a new device's first reading against the fleet.
"""
STUCK, NOTHING = VIEWS, VIEWS + 1
"""A reading's verdict is its most surprising view, or one of these."""
NOTES = 5
MEASURE, VERDICT, MISS, AVERAGE, UNIT = range(NOTES)
"""What an explanation needs of a reading.

MISS is observed minus expected, or for STUCK the run's length. AVERAGE is the verdict's view. Both are in the
field's own units, and UNIT is one MEASURE in those units.
"""
PARTNERS = 4
GAUGE, COUNTER, RESTARTING_COUNTER = range(3)
"""A counter only rises, and is judged by its rate."""

TRAITS = np.dtype(
    [
        ("offset", "f8"),  # of the average device
        ("resting_value", "f8"),  # the one that it holds for longest, such as 0 when idle
        ("longest_runs", "f4", 2),  # of one value: any other, and the resting one
        ("run_rarity", "f4"),  # the surprise of so long a run
        ("nature", "i4"),  # a gauge or a counter
        ("scale", "f4"),  # of a new device
        ("scale_patience", "f4"),  # the readings that this guess is worth; 0 if all devices share it
        ("wander", "f4"),  # how fast the offset follows the readings; 0 for a channel that keeps its level
        ("gain", "f4"),  # how fast the forecast follows them
        ("switch", "f4"),  # a step this large is a change of mode; infinite if history had none
        ("usual_step", "f4"),
        ("level_share", "f4"),  # of the measure; the rest is the trend
        ("originality", "f4"),  # under 1 if the event's other numbers repeat this one's level
        ("fresh_for", "f4"),  # how many of the device's events a reading stays current for
        ("partners", "i4", PARTNERS),
        ("weights", "f4", PARTNERS),
        ("spreads", "f4", VIEWS),
        ("freedoms", "f4", VIEWS),  # of Student's t: few for a heavy tail
        ("cautions", "f4", VIEWS),  # widen the variance of a view that history was too short to show
        ("correlation_times", "f4", VIEWS),  # the readings that are worth one independent reading
    ],
    align=True,
)
"""What a channel has in common on all devices. The model holds these."""

ARRIVAL = np.dtype(
    [
        ("value", "f8"),
        ("time", "f8"),
        ("gap", "f4"),  # the usual seconds between readings
        ("run", "f4"),  # how many readings in a row have held `value`; 0 before the first
    ],
    align=True,
)
SERIES = np.dtype(
    [
        ("offset", "f8"),
        ("scale", "f4"),
        ("readings", "f4"),  # how many the offset rests on
        ("event", "u4"),  # the device's count of events at the latest reading; 0 if there is none
        ("level", "f4"),  # from here on in units of `scale`, less the offset and the season
        ("forecast", "f4"),
        ("fallback", "f4"),  # the forecast before the latest jump, in case that was a lone spike
        ("blame", "f4"),
        ("oddity", "f4"),  # its own worst behaviour since it last agreed with its partners
        ("shift", "f4"),
        ("discord", "f4"),
        ("trend", "f4"),
        ("noise", "f4"),
    ],
    align=True,
)
"""These two are the state of one series. All zeros is a series with no past."""

READING = np.dtype(
    [
        ("value", "f8"),  # of a counter, its rate; NaN if there is nothing to judge
        ("gaps", "f4"),  # usual gaps since the last reading: at least 1, or 0 for a duplicate
        ("run", "f4"),
        ("stuck", "f4"),  # the surprise of that run
        ("unit", "f4"),  # what one of a view is in the field's own units
        ("settled", "f4"),  # how many readings the offset rested on
        ("disagreement", "f4"),  # the relation before its discount for partners that could not be used
        ("culprit", "i4"),  # the event's number that is to blame for a disagreement
        ("views", "f4", VIEWS),
    ],
    align=True,
)
"""One number of one event, on its way through `receive`, `track` and `judge`."""


def pack(columns: Tensors, dtype: np.dtype[np.void]) -> Array:
    """Records keep a series in one place in memory, and compiled code can name their parts."""
    records = np.zeros(len(next(iter(columns.values()))), dtype)
    for name, column in columns.items():
        records[name] = column
    return records


def unpack(records: Array) -> Tensors:
    return {name: records[name].copy() for name in records.dtype.names or ()}
