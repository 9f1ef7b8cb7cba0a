"""Compiled loops that carry values between Python objects and arrays, by way of MessagePack.

msgspec writes and reads MessagePack ten times faster than Python can visit the objects. The walk only
ever sees what msgspec wrote, never a producer's bytes.
"""

from typing import Any

import numpy as np

from stream_detector.arrays import Array, Bytes, Hashes, Integers
from stream_detector.compiled import compiled

ABSENT, NULL, FLOAT, INTEGER, UNSIGNED, BOOLEAN, TEXT, NESTED = range(8)
"""What a cell holds. TEXT is a start and a length, 32 bits each."""
UNKNOWN_FIELD, TOO_MANY_FIELDS, TOO_DEEP = 1, 2, 4
"""The bits of a row's verdict."""

SEED = 0xCBF29CE484222325
PRIME = 0x100000001B3
_OBJECT, _ARRAY = 8, 9
_EXACT = np.uint64(2**64 - 1)
_DOT, _PRIME = np.uint64(ord(".")), np.uint64(PRIME)


def _meaning(tag: int) -> tuple[int, int, int]:
    """A first byte's kind, the bytes of value or size that follow it, and the value that it holds itself."""
    if tag < 0x80 or tag >= 0xE0:
        return INTEGER, 0, tag if tag < 0x80 else tag - 0x100
    if tag < 0xC0:
        return (TEXT, 0, tag & 0x1F) if tag >= 0xA0 else (_ARRAY if tag >= 0x90 else _OBJECT, 0, tag & 0x0F)
    if tag <= 0xCB:
        return (FLOAT, 8, 0) if tag == 0xCB else (NULL if tag == 0xC0 else BOOLEAN, 0, tag & 1)
    if tag <= 0xD8:
        return INTEGER, 1 << (tag & 3), 0
    if tag <= 0xDB:
        return TEXT, 1 << (tag - 0xD9), 0
    return _ARRAY if tag <= 0xDD else _OBJECT, 2 << (tag & 1), 0


_KINDS, _WIDTHS, _VALUES = np.array([_meaning(tag) for tag in range(256)]).T.copy()


@compiled
def gather(data: Bytes, starts: Integers, lengths: Integers, framed: bool) -> Bytes:
    """The given stretches of `data` end to end or, if `framed`, as a MessagePack array of bytes."""
    packed = np.empty(framed * (5 + 5 * len(starts)) + lengths.sum(), np.uint8)

    def frame(at: int, tag: int, size: int) -> int:
        packed[at] = tag
        for byte in range(4):
            packed[at + 1 + byte] = (size >> (24 - 8 * byte)) & 0xFF
        return at + 5

    at = frame(0, 0xDD, len(starts)) if framed else 0
    for index in range(len(starts)):
        at = frame(at, 0xC6, lengths[index]) if framed else at
        source, target = np.uint64(starts[index]), np.uint64(at)  # unsigned, to copy in wide steps
        for step in range(np.uint64(lengths[index])):
            packed[target + step] = data[source + step]
        at += lengths[index]
    return packed


@compiled
def walk(
    data: Bytes,
    hashes: Hashes,
    slots: Integers,
    folding: Bytes,
    number_slots: int,
    kinds: Bytes,
    cells: Array,
    nesting: int,
    most_fields: int,
) -> Bytes:
    """Put the values of arrays of maps into `cells[slot, row]`, and return a verdict for each row.

    `hashes` and `slots` are open-addressed tables of dotted names: row 0 as spelled, row 1 as folded.
    Whole numbers in the first `number_slots` become floats. The helpers are closures because numba
    inlines those, where a call would count references to each array.
    """
    mask = np.uint64(hashes.shape[1] - 1)

    def byte(at: int) -> Any:
        return np.int64(data[np.uint64(at)])

    def token(at: int) -> tuple[int, int, int]:
        """The kind at `at`, its value or size, and where its contents or the next token start."""
        tag = byte(at)
        kind, width, value = _KINDS[tag], _WIDTHS[tag], _VALUES[tag]
        if width == 8:
            for step in range(1, 9):
                value = value << 8 | byte(at + step)
            kind = UNSIGNED if tag == 0xCF and value < 0 else kind
        elif width:
            value = -1 if 0xD0 <= tag <= 0xD2 and byte(at + 1) >= 0x80 else 0
            for step in range(1, width + 1):
                value = value << 8 | byte(at + step)
        return kind, value, at + 1 + width

    def find(table: int, name: np.uint64) -> Any:
        place = name & mask
        while hashes[table, place] != name and slots[table, place] >= 0:
            place = (place + np.uint64(1)) & mask
        return slots[table, place]

    def hashed(name: np.uint64, start: int, size: int, fold: bool) -> np.uint64:
        for at in range(start, start + size):
            letter = np.int64(folding[byte(at)]) if fold else byte(at)
            name = (name ^ np.uint64(letter)) * _PRIME if letter or not fold else name
        return name

    verdicts = np.zeros(kinds.shape[1], np.uint8)
    floats = cells.view(np.float64)
    claims = np.zeros(kinds.shape[0], np.uint64)
    outer_left = np.zeros(nesting, np.int64)
    paths = np.zeros(2 * nesting, np.uint64)
    paths[0] = paths[1] = np.uint64(SEED)
    at = 0
    for row in range(kinds.shape[1]):
        kind, left, at = token(at)
        if kind == _ARRAY:
            _, left, at = token(at)
        depth, named_depth, fields = 0, 0, left  # below `named_depth` is the inside of a list
        while left or depth:
            if not left:
                depth -= 1
                left, named_depth = outer_left[depth], min(named_depth, depth)
                continue
            left -= 1
            named = depth == named_depth
            _, size, key = token(at) if named else (TEXT, 0, at)
            kind, value, at = token(key + size)
            exact = hashed(paths[2 * named_depth], key, size, False)
            if named:
                slot, claim = find(0, exact), _EXACT
                if slot < 0:
                    slot, claim = find(1, hashed(paths[2 * depth + 1], key, size, True)), exact
                if slot < 0:
                    verdicts[row] |= 0 if kind == _OBJECT else UNKNOWN_FIELD
                elif claim >= claims[slot] or kinds[slot, row] == ABSENT:  # key order must not decide
                    claims[slot] = claim
                    if slot < number_slots and INTEGER <= kind <= UNSIGNED:
                        kinds[slot, row] = FLOAT
                        floats[slot, row] = float(value) if kind == INTEGER else float(np.uint64(value))
                    else:
                        kinds[slot, row] = min(kind, NESTED)
                        cells[slot, row] = at << 32 | value if kind == TEXT else value
            if kind == TEXT:
                at += value
            elif kind >= _OBJECT:
                items = 2 * value if kind == _OBJECT else value
                verdicts[row] |= TOO_DEEP if depth + 1 >= nesting else 0
                if depth == nesting:
                    left += items
                    continue
                outer_left[depth], left = left, items
                depth += 1
                if named and kind == _OBJECT and depth < nesting:
                    folded = hashed(paths[2 * named_depth + 1], key, size, True)
                    named_depth, left, fields = depth, value, fields + value
                    paths[2 * depth], paths[2 * depth + 1] = (exact ^ _DOT) * _PRIME, (folded ^ _DOT) * _PRIME
        verdicts[row] |= TOO_MANY_FIELDS if fields > most_fields else 0
    return verdicts
