"""Several new values in quick succession, as when a card has changed hands."""

import numpy as np

from stream_detector.arrays import Floats, Integers, Tensors
from stream_detector.compiled import compiled

_FULL = 4.0
"""The recent surprise at which an event's own counts double."""
_KEPT = 0.9
"""Even with no time between them, events forget those before."""


def blank() -> Tensors:
    return {"sprees": np.zeros((), np.float32)}


def emphases(novelties: Floats, hastes: Floats, slots: Integers, state: Tensors) -> Floats:
    """A factor from 1 to 2 for each event's surprises, so an ordinary event stays ordinary amid a spree.

    Earlier surprise fades over about one of the entity's usual gaps.
    """
    return _emphases(novelties, _KEPT * np.exp(-np.exp(-hastes)), slots, state["sprees"])


@compiled
def _emphases(novelties: Floats, kept: Floats, slots: Integers, sprees: Floats) -> Floats:
    factors = np.empty((len(slots), 1), np.float32)
    for row in range(len(slots)):
        recent = sprees[slots[row]] * kept[row]
        factors[row] = 1 + min(recent / _FULL, 1)
        for field in range(novelties.shape[1]):
            recent += novelties[row, field]
        sprees[slots[row]] = recent
    return factors
