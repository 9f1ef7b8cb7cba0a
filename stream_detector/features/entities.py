"""Per-entity state in arrays, with a cap."""

import math
from collections.abc import Collection, Iterator
from functools import cached_property

import numpy as np

from stream_detector.arrays import Array, Hashes, Integers, Tensors
from stream_detector.features.index import ABSENT, admit, find, new_index
from stream_detector.stored import Stored, Tensor


class Entities(Stored):
    """An `EntityTable` in the form that is saved with a model or in a checkpoint."""

    hashes: Tensor
    marks: Tensor
    hand: int
    """These two are the state of the clock algorithm that evicts entities."""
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

    At the cap, a new entity takes the slot of one that has not been seen lately (the clock, or second-chance,
    algorithm). That depends only on the order of events, never on how they are batched.
    """

    def __init__(
        self, blank: Tensors, capacity: int, shipped: Entities | None = None, saved: Entities | None = None
    ) -> None:
        """An entity starts from its row in `shipped`, or else from `blank`.

        `saved` is a table to resume. Its arrays that `blank` lacks are dropped, and those that it lacks start
        as they would for a new entity.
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
        self._start(np.arange(self.size), blank.keys() - saved.state.keys())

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
            done, self.size, self._hand = admit(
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
            arrivals = slots[rows][new[:done]]
            if len(arrivals):
                self._start(arrivals, self._blank)
                self.evictions += len(arrivals) - (self.size - before)
            yield rows, slots[rows]
            start += done

    def find(self, entities: Hashes) -> Integers:
        return find(self._index, self._hashes, entities)

    def at_rest(self) -> Entities:
        """Shares the table's memory, so store it before the next visit."""
        return Entities(
            hashes=self._hashes[: self.size],
            marks=self._marks[: self.size],
            hand=self._hand,
            state={key: _as_bytes(rows[: self.size]) for key, rows in self.state.items()},
        )

    def _start(self, slots: Integers, keys: Collection[str]) -> None:
        """Give these slots the state of an entity that this table has not seen, in the arrays named."""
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
