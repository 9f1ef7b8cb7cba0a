"""Values of a category, such as a merchant or a country, that are new for the entity."""

from typing import Self

import numpy as np

from stream_detector.arrays import Array, Floats, Hashes, Integers, Tensors
from stream_detector.compiled import compiled
from stream_detector.features.hashing import MISSING
from stream_detector.signals.signal import Batch, Event, Finding, Output, Signal
from stream_detector.signals.training_set import TrainingSet, events_before
from stream_detector.signals.wording import category_text
from stream_detector.stored import Tensor

_HABIT = np.dtype([("events", "f4"), ("new_share", "f4")])

MEMORY = 128
"""About how many events an entity's share of new values spans."""
_PRIOR = 32
"""The population's share of new values counts as this many of the entity's own events."""
_PSEUDO_COUNT = 0.5
"""Added to history's count of new values, so that their chance is never zero."""
_WAYS = 8
_COUNT_BITS, _MOST_VISITS = 3, 7
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
"""Of Fibonacci hashing, which mixes a value's hash with its field."""


class Novelty(Signal):
    """A new value's surprise is `-log(p)`, where `p` is how often the entity meets a new value in that field.

    An entity's values share one small set-associative cache. A value's hash picks a set of eight entries, and
    an entry holds a 13-bit fingerprint and a count of visits. The least visited entry is evicted, so a stream
    of new merchants does not push out the home country.
    """

    NOTES = np.dtype([("visits", "f4")])

    fields: list[str]
    entity: str
    rates: Tensor
    """For each field, the share of new values among events that follow 0, 1, ... `MEMORY` earlier ones."""

    @classmethod
    def fit(cls, history: TrainingSet) -> Self:
        """The share can only fall as an entity has more events, so it is fitted by isotonic regression."""
        from scipy.optimize import isotonic_regression  # only training needs scipy

        values, slots = history.sample
        rates = np.ones((len(history.categories), MEMORY + 1))
        novelty = cls(fields=history.categories, entity=history.entity_noun, rates=rates)
        visits = history.output_of(novelty).notes["visits"]
        for position, column in enumerate(values.categories.T):
            if (present := column != MISSING).any():
                earlier = events_before(slots[present]).clip(max=MEMORY)
                events, new = np.bincount(earlier), np.bincount(earlier, visits[present, position] == 0)
                new[-1] = min(new[-1] + _PSEUDO_COUNT, events[-1])
                falling = isotonic_regression(new / events, weights=events, increasing=False).x
                novelty.rates[position] = np.pad(falling, (0, MEMORY + 1 - len(falling)), "edge")
        return novelty

    @property
    def surprise_fields(self) -> list[str]:
        return self.fields

    @property
    def state(self) -> Tensors:
        fields = len(self.fields)
        sets = min(8 * fields, max(14, 2 * fields + 4))
        return {"values": np.zeros((sets, _WAYS), np.uint16), "novelties": np.zeros(fields, _HABIT)}

    def update(self, batch: Batch, state: Tensors, output: Output) -> None:
        caches, habits = state["values"], state["novelties"]
        _update(
            batch.values.categories, batch.slots, caches, habits, self.rates, output.surprises, output.notes
        )
        # Each visit halves what a value's rarity in history counts for, so a new habit soon stops alerting.
        batch.rarity_weights[:] *= np.exp2(-output.notes["visits"])

    def explain(self, column: int, event: Event, notes: Array, expected: float | None) -> Finding:
        field = self.fields[column]
        text = f"{field} {category_text(event[field])} is new for this {self.entity}"
        return Finding(event[field], None, text)


@compiled
def _update(
    values: Hashes,
    slots: Integers,
    caches: Integers,
    habits: Array,
    rates: Floats,
    surprises: Floats,
    notes: Array,
) -> None:
    for row in range(len(slots)):
        for field in range(len(rates)):
            if values[row, field] == MISSING:
                continue
            mixed = (values[row, field] + np.uint64(field)) * _MULTIPLIER
            cache_set = (np.int64(mixed >> np.uint64(48)) * caches.shape[1]) >> 16
            visits = _visit(caches, slots[row], cache_set, np.int64(mixed >> np.uint64(32)) & 0x1FFF)
            notes[row, field].visits = visits

            habit = habits[slots[row], field]
            events, new_share = habit.events, habit.new_share
            if not visits:
                chance = (events * new_share + _PRIOR * rates[field, int(events)]) / (events + _PRIOR)
                surprises[row, field] = -np.log(chance)
            if events:  # a first value is always new, so it says nothing
                habit.new_share = new_share + ((visits == 0) - new_share) / events
            habit.events = min(events + 1, MEMORY)


@compiled
def _visit(caches: Integers, slot: int, cache_set: int, fingerprint: np.int64) -> int:
    """Move a value to the front of its set, and return how often it was visited before."""
    place, visits, fewest = 0, 0, _MOST_VISITS
    for way in range(_WAYS):
        entry = caches[slot, cache_set, way]
        if entry >> _COUNT_BITS == fingerprint:
            place, visits = way, entry & _MOST_VISITS
            break
        if entry & _MOST_VISITS <= fewest:
            place, fewest = way, entry & _MOST_VISITS
    if not visits and fewest > 1:  # age the counts, or new values would only ever replace each other
        for way in range(_WAYS):
            caches[slot, cache_set, way] -= (caches[slot, cache_set, way] & _MOST_VISITS) > 1
    for way in range(place, 0, -1):
        caches[slot, cache_set, way] = caches[slot, cache_set, way - 1]
    caches[slot, cache_set, 0] = fingerprint << _COUNT_BITS | min(visits + 1, _MOST_VISITS)
    return visits
