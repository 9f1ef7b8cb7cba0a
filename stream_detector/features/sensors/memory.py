"""What is known of a series, which is one channel of one device."""

import numpy as np

from stream_detector.arrays import Array, Tensors

VIEWS = LEVEL, STEP, RELATION, LASTING, NOISE = range(5)
"""The ways in which a reading can be far out. Each is judged by its own spread in history."""
STUCK, FIRST, NOTHING = range(len(VIEWS), len(VIEWS) + 3)
"""The other verdicts: one value for too long, a first reading far from every device's, and nothing odd."""
VERDICT, MISS, UNIT, MEASURE = range(len(VIEWS), len(VIEWS) + 4)
"""A reading's notes are its views and then these.

MISS is observed minus expected, or for STUCK the run's length. UNIT is one of MEASURE, in the field's units.
"""
NOTES = MEASURE + 1
PARTNERS = 4
GAUGE, COUNTER, RESTARTING_COUNTER = range(3)
"""A counter only rises, and is judged by its rate."""

TRAITS = np.dtype(
    [
        ("offset", "f8"),  # of the average device
        ("resting_value", "f8"),  # the one that it holds for longest, such as 0 when idle
        ("scale", "f4"),  # of a new device
        ("scale_patience", "f4"),  # the readings that this guess is worth; 0 if all devices share it
        ("offset_spread", "f4"),
        ("correlation_time", "f4"),  # the readings that are worth one independent reading
        ("wander", "f4"),  # how fast the offset follows the readings; 0 for a channel that keeps its level
        ("gain", "f4"),  # how fast the forecast follows them
        ("nature", "i4"),  # a gauge or a counter
        ("fresh_for", "f4"),  # how many of the device's events a reading stays current for
        ("partners", "i4", PARTNERS),
        ("weights", "f4", PARTNERS),
        ("spreads", "f4", len(VIEWS)),
        ("freedoms", "f4", len(VIEWS)),  # of Student's t: few where history held few independent stretches
        ("usual_noise", "f4"),
        ("longest_runs", "f4", 2),  # of one value: any other, and the resting one
        ("run_rarity", "f4"),  # the surprise of so long a run
    ],
    align=True,
)
"""What a channel has in common on all devices. The model holds these."""

SERIES = np.dtype(
    [
        ("value", "f8"),
        ("time", "f8"),
        ("offset", "f8"),
        ("scale", "f4"),
        ("readings", "f4"),  # how many the offset rests on
        ("gap", "f4"),  # the usual seconds between readings
        ("run", "f4"),  # how many readings in a row have held `value`; 0 before the first
        ("event", "u4"),  # the device's count of events at the latest reading
        ("level", "f4"),  # from here on in units of `scale`, less the offset and the season
        ("forecast", "f4"),
        ("fallback", "f4"),  # the forecast before the latest jump, in case that was a lone spike
        ("blame", "f4"),
        ("lasting", "f4"),
        ("noise", "f4"),
    ],
    align=True,
)
"""The state of one series. All zeros is a series with no past."""


def pack(columns: Tensors, dtype: np.dtype[np.void]) -> Array:
    """Records keep a series in one place in memory, and compiled code can name their parts."""
    records = np.zeros(len(next(iter(columns.values()))), dtype)
    for name, column in columns.items():
        records[name] = column
    return records


def unpack(records: Array) -> Tensors:
    return {name: records[name].copy() for name in records.dtype.names or ()}
