"""What consecutive values of one channel show: whether it counts, and how long it holds a value."""

import numpy as np

from stream_detector.arrays import Floats
from stream_detector.signals.sensors.fitting.groups import Groups
from stream_detector.signals.sensors.memory import COUNTER, GAUGE, RESTARTING_COUNTER

_FEWEST_CHANGES = 30
_MOST_RESTARTS = 0.02
_RAREST_RUN = 1e5


def nature(devices: Groups, values: Floats) -> int:
    """A counter rises often, and falls only to start again from near zero."""
    follows = devices.ordinals()[1:] > 0
    before, after = values[:-1][follows], values[1:][follows]
    rises, falls = (after > before).sum(), after < before
    if rises < max(_FEWEST_CHANGES, len(after) / 20) or falls.sum() > _MOST_RESTARTS * rises:
        return GAUGE
    return RESTARTING_COUNTER if falls.any() else COUNTER


def fit_runs(devices: Groups, values: Floats) -> dict[str, float | list[float]]:
    """A channel that seldom changes is never stuck."""
    runs = Groups(np.cumsum(np.append(True, values[1:] != values[:-1]) | (devices.ordinals() == 0)))
    held = values[runs.starts]
    resting = held[runs.sizes.argmax()]
    changes = len(held) - len(devices.sizes)
    return {
        "resting_value": resting,
        "longest_runs": [runs.sizes[held != resting].max(initial=1), runs.sizes.max()],
        "run_rarity": np.log(min(changes, _RAREST_RUN)) if changes >= _FEWEST_CHANGES else 0.0,
    }
