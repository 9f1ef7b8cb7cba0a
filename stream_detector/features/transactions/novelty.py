"""Values of a category, such as a merchant or a country, that are new for the entity."""

import numpy as np

from stream_detector.arrays import Floats, Hashes, Integers, Tensors
from stream_detector.compiled import compiled
from stream_detector.features.hashing import MISSING
from stream_detector.stored import Stored, Tensor

MEMORY = 128
_PRIOR = 32
"""The events' worth of weight given to how often other entities meet a new value."""
_WAYS = 8
_COUNT_BITS, _MOST = 3, 7
_EVENTS, _RATE = range(2)
_SALT = np.uint64(0x9E3779B97F4A7C15)


class Novelty(Stored):
    """A new value's surprise is minus the log of how often the entity meets one in that field.

    An entity's values share one small cache. Each has a set of eight places, where it lies as a 13-bit
    fingerprint and a count. The least used gives way, so a stream of new merchants does not push out the
    home country.
    """

    rates: Tensor
    """Per field, the share of new values among the events of entities with 0, 1, ... `MEMORY` before."""

    @property
    def blank(self) -> Tensors:
        fields = len(self.rates)
        sets = min(8 * fields, max(14, 2 * fields + 4))
        return {"values": np.zeros((sets, _WAYS), np.uint16), "novelties": np.zeros((fields, 2), np.float32)}

    def judge(self, values: Hashes, slots: Integers, state: Tensors) -> tuple[Floats, Floats]:
        """Each value's surprise, and how often the entity had it before, up to 7."""
        surprises, visits = np.zeros((2, *values.shape), np.float32)
        _judge(values, slots, state["values"], state["novelties"], self.rates, surprises, visits)
        return surprises, visits


def rarity_weights(visits: Floats) -> Floats:
    """Each visit halves what a value's rarity in history counts for, so a new habit is no lasting alert."""
    return np.exp2(-visits)


@compiled
def _judge(
    values: Hashes,
    slots: Integers,
    caches: Integers,
    novelties: Floats,
    rates: Floats,
    surprises: Floats,
    visits: Floats,
) -> None:
    for row in range(len(slots)):
        slot = slots[row]
        for field in range(len(rates)):
            if values[row, field] == MISSING:
                continue
            mixed = (values[row, field] + np.uint64(field)) * _SALT
            group = (np.int64(mixed >> np.uint64(48)) * caches.shape[1]) >> 16
            before = _visit(caches, slot, group, np.int64(mixed >> np.uint64(32)) & 0x1FFF)
            visits[row, field] = before

            events, rate = novelties[slot, field, _EVENTS], novelties[slot, field, _RATE]
            if not before:
                chance = (events * rate + _PRIOR * rates[field, int(events)]) / (events + _PRIOR)
                surprises[row, field] = -np.log(chance)
            if events:  # a first value is always new
                novelties[slot, field, _RATE] = rate + ((before == 0) - rate) / events
            novelties[slot, field, _EVENTS] = min(events + 1, MEMORY)


@compiled
def _visit(caches: Integers, slot: int, group: int, fingerprint: np.int64) -> int:
    """Move a value to the front of its set, and return its count before this visit."""
    place, count, least = 0, 0, _MOST
    for way in range(_WAYS):
        entry = caches[slot, group, way]
        if entry >> _COUNT_BITS == fingerprint:
            place, count = way, entry & _MOST
            break
        if entry & _MOST <= least:
            place, least = way, entry & _MOST
    if not count and least > 1:  # old favourites fade, or newcomers would only replace each other
        for way in range(_WAYS):
            caches[slot, group, way] -= (caches[slot, group, way] & _MOST) > 1
    for way in range(place, 0, -1):
        caches[slot, group, way] = caches[slot, group, way - 1]
    caches[slot, group, 0] = fingerprint << _COUNT_BITS | min(count + 1, _MOST)
    return count
