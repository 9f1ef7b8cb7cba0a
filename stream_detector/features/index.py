"""A hash index in arrays: open addressing with linear probing, and second-chance eviction."""

import numpy as np

from stream_detector.arrays import Bytes, Flags, Hashes, Integers
from stream_detector.compiled import compiled

ABSENT = -1

# The bits of a slot's mark.
_REFERENCED = 1
"""The slot was used again since the clock hand last passed it."""
_PINNED = 2
"""The running call of `assign_slots` has handed the slot out, so it must not be evicted."""


def new_index(hashes: Hashes, room: int) -> Integers:
    """Maps each hash to its position in `hashes`, and stays at most half full with `room` entries."""
    index = np.full(1 << (2 * max(room, 1) - 1).bit_length(), ABSENT, np.int32)
    _fill(index, hashes)
    return index


@compiled
def find(index: Integers, hashes: Hashes, wanted: Hashes) -> Integers:
    """The position in `hashes` of each wanted hash, or `ABSENT`."""
    slots = np.empty(len(wanted), np.int32)
    for row in range(len(wanted)):
        slots[row] = index[_probe(index, hashes, wanted[row])]
    return slots


@compiled
def assign_slots(
    index: Integers,
    hashes: Hashes,
    marks: Bytes,
    size: int,
    hand: int,
    wanted: Hashes,
    slots: Integers,
    new: Flags,
) -> tuple[int, int, int]:
    """Write each wanted hash's slot to `slots`, and whether it was absent to `new`. Evicts once full.

    Stops early rather than evict a slot that this call has handed out, whose state is still needed. Returns
    the number of rows done, and the new `size` and `hand`.
    """
    done = 0
    while done < len(wanted):
        slot = index[_probe(index, hashes, wanted[done])]
        new[done] = slot == ABSENT
        if slot != ABSENT:
            marks[slot] = _REFERENCED | _PINNED
        else:
            if size < len(hashes):
                slot = size
                size += 1
            else:
                while marks[hand] & _REFERENCED:
                    marks[hand] &= _PINNED
                    hand = (hand + 1) % size
                if marks[hand] & _PINNED:
                    break
                slot, hand = hand, (hand + 1) % size
                _remove(index, hashes, hashes[slot])
            index[_probe(index, hashes, wanted[done])] = slot
            hashes[slot], marks[slot] = wanted[done], _PINNED
        slots[done] = slot
        done += 1
    for row in range(done):
        marks[slots[row]] &= _REFERENCED
    return done, size, hand


@compiled
def _fill(index: Integers, hashes: Hashes) -> None:
    for slot in range(len(hashes)):
        index[_probe(index, hashes, hashes[slot])] = slot


@compiled
def _probe(index: Integers, hashes: Hashes, wanted: np.uint64) -> np.int64:
    """Where the hash is in the index, or else where it would go."""
    mask = len(index) - 1
    position = np.int64(wanted) & mask
    while index[position] != ABSENT and hashes[index[position]] != wanted:
        position = (position + 1) & mask
    return position


@compiled
def _remove(index: Integers, hashes: Hashes, unwanted: np.uint64) -> None:
    """Backward-shift deletion: later entries move into the gap, or a probe for them would stop there."""
    mask = len(index) - 1
    gap = _probe(index, hashes, unwanted)
    position = (gap + 1) & mask
    while index[position] != ABSENT:
        home = np.int64(hashes[index[position]]) & mask
        if (position - home) & mask >= (position - gap) & mask:
            index[gap] = index[position]
            gap = position
        position = (position + 1) & mask
    index[gap] = ABSENT
