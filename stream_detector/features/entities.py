"""Per-entity state, held in arrays, for a bounded number of entities."""

import math
from collections.abc import Collection, Iterator
from functools import cached_property

import numpy as np

from stream_detector.arrays import Array, Hashes, Integers, Tensors
from stream_detector.features.index import ABSENT, assign_slots, find, new_index
from stream_detector.stored import Stored, Tensor


class Entities(Stored):
    """An `EntityTable` in the form that is saved with a model or in a checkpoint."""

    hashes: Tensor
    marks: Tensor
    """For the clock eviction algorithm: each entity's reference bit."""
    hand: int
    """For the same: the next slot to consider for eviction."""
    state: dict[str, Tensor]
    """Each array's raw bytes, with a row per entity."""

    def array(self, key: str, blank: Array) -> Array:
        """One array of the state, whose rows have the shape and type of `blank`."""
        return np.ndarray((len(self.hashes), *blank.shape), blank.dtype, self.state[key].data)

    def find(self, entities: Hashes) -> Integers:
        return find(self._index, self.hashes, entities)

    @cached_property
    def _index(self) -> Integers:
        return new_index(self.hashes, len(self.hashes))


class EntityTable:
    """Gives each entity a slot: its row in every array of `state`.

    At capacity, a new entity takes the slot of one that has not been seen lately (the clock, or
    second-chance, algorithm). That depends only on the order of events, never on how they are batched.
    """

    def __init__(
        self, blank: Tensors, capacity: int, shipped: Entities | None = None, saved: Entities | None = None
    ) -> None:
        """A new entity starts from its row in `shipped`, the state at the end of history, or from `blank`.

        `saved` is a table to resume. An array that is only in `saved` is dropped. One that is only in `blank`
        starts as it would for a new entity.
        """
        self._blank, self._capacity, self._shipped = blank, capacity, shipped
        saved = saved or Entities(
            hashes=np.empty(0, np.uint64), marks=np.empty(0, np.uint8), hand=0, state={}
        )
        self.size = min(len(saved.hashes), capacity)
        self.evictions = len(saved.hashes) - self.size
        self.state: Tensors = {
            key: saved.array(key, row) if key in saved.state else np.empty((self.size, *row.shape), row.dtype)
            for key, row in blank.items()
        }
        self._hashes, self._marks, self._hand = saved.hashes, saved.marks, saved.hand % capacity
        self._resize(self.size)
        self._initialise(np.arange(self.size), blank.keys() - saved.state.keys())

    def visit(self, entities: Hashes) -> Iterator[tuple[slice, Integers]]:
        """Yield runs of rows with their slots. Finish each run before the next, which may reuse them.

        There is one run unless the table is full and nearly as small as the batch.
        """
        if len(self._hashes) < (needed := min(self.size + len(entities), self._capacity)):
            self._resize(min(max(needed, 2 * len(self._hashes)), self._capacity))
        slots, new = np.empty(len(entities), np.int32), np.empty(len(entities), np.bool_)
        start = 0
        while start < len(entities):
            before = self.size
            done, self.size, self._hand = assign_slots(
                self._index,
                self._hashes,
                self._marks,
                before,
                self._hand,
                entities[start:],
                slots[start:],
                new,
            )
            rows = slice(start, start + done)
            new_slots = slots[rows][new[:done]]
            if len(new_slots):
                self._initialise(new_slots, self._blank)
                self.evictions += len(new_slots) - (self.size - before)
            yield rows, slots[rows]
            start += done

    def find(self, entities: Hashes) -> Integers:
        return find(self._index, self._hashes, entities)

    def restart(self, entities: Hashes, kept: str) -> None:
        """Forget what was learned about these entities since the model shipped, except the array `kept`."""
        slots = self.find(entities)
        self._initialise(slots[slots != ABSENT], self._blank.keys() - {kept})

    def snapshot(self) -> Entities:
        """The result shares the table's memory, so serialise it before the next `visit`."""
        return Entities(
            hashes=self._hashes[: self.size],
            marks=self._marks[: self.size],
            hand=self._hand,
            state={key: _as_bytes(rows[: self.size]) for key, rows in self.state.items()},
        )

    def _initialise(self, slots: Integers, keys: Collection[str]) -> None:
        """Set these slots to a new entity's starting state, in the arrays that `keys` names."""
        for key in keys:
            self.state[key][slots] = self._blank[key]
        if self._shipped is not None and keys:
            found = self._shipped.find(self._hashes[slots])
            known = found != ABSENT
            for key in self._shipped.state.keys() & keys:
                shipped = self._shipped.array(key, self._blank[key])
                self.state[key][slots[known]] = shipped.take(found[known], axis=0)

    def _resize(self, room: int) -> None:
        def resized(rows: Array) -> Array:
            larger = np.empty((room, *rows.shape[1:]), rows.dtype)
            larger[: self.size] = rows[: self.size]
            return larger

        self._hashes, self._marks = resized(self._hashes), resized(self._marks)
        for name in self.state:
            self.state[name] = resized(self.state[name])
        self._index = new_index(self._hashes[: self.size], room)


def _as_bytes(rows: Array) -> Array:
    """safetensors cannot hold an array of records."""
    return np.ndarray((len(rows), rows.itemsize * math.prod(rows.shape[1:])), np.uint8, rows.data)
