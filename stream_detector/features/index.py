"""A hash index in arrays: open addressing with linear probing, and second-chance eviction."""

import numpy as np

from stream_detector.arrays import Bytes, Flags, Hashes, Integers
from stream_detector.compiled import compiled

ABSENT = -1
RETURNED = 1
"""The mark of a slot that was seen again since the eviction hand last passed it."""
IN_USE = 2
"""The mark of a slot that an earlier row of this call was given."""


def new_index(hashes: Hashes, room: int) -> Integers:
    """Maps each hash to its position in `hashes`, and stays at most half full with `room` entries."""
    index = np.full(1 << (2 * max(room, 1) - 1).bit_length(), ABSENT, np.int32)
    _fill(index, hashes)
    return index


@compiled
def find(index: Integers, hashes: Hashes, wanted: Hashes) -> Integers:
    slots = np.empty(len(wanted), np.int32)
    for row in range(len(wanted)):
        slots[row] = index[_probe(index, hashes, wanted[row])]
    return slots


@compiled
def admit(
    index: Integers,
    hashes: Hashes,
    marks: Bytes,
    size: int,
    hand: int,
    wanted: Hashes,
    slots: Integers,
    new: Flags,
) -> tuple[int, int, int]:
    """Give each wanted hash a slot, evicting once `hashes` is full. Returns the rows done, `size` and `hand`.

    Stops early rather than evict a slot that this call has handed out, whose state is still needed.
    """
    done = 0
    while done < len(wanted):
        slot = index[_probe(index, hashes, wanted[done])]
        new[done] = slot == ABSENT
        if slot != ABSENT:
            marks[slot] = RETURNED | IN_USE
        else:
            if size < len(hashes):
                slot = size
                size += 1
            else:
                while marks[hand] & RETURNED:
                    marks[hand] &= IN_USE
                    hand = (hand + 1) % size
                if marks[hand] & IN_USE:
                    break
                slot, hand = hand, (hand + 1) % size
                _remove(index, hashes, hashes[slot])
            index[_probe(index, hashes, wanted[done])] = slot
            hashes[slot], marks[slot] = wanted[done], IN_USE
        slots[done] = slot
        done += 1
    for row in range(done):
        marks[slots[row]] &= RETURNED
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
    """Later entries move back into the gap, or a probe for them would stop at it."""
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
