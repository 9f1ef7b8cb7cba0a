"""Compiled loops that carry values between Python objects and arrays, by way of MessagePack.

msgspec writes and reads MessagePack ten times faster than Python can visit the objects. The walk only
ever sees what msgspec wrote, never a producer's bytes.
"""

import numpy as np

from stream_detector.arrays import Array, Bytes, Hashes, Integers
from stream_detector.compiled import compiled

ABSENT, NULL, FLOAT, INTEGER, UNSIGNED, BOOLEAN, TEXT, NESTED = range(8)
"""What a cell holds. TEXT is a start and a length, 32 bits each."""
FINE, UNKNOWN_FIELD, TOO_MANY_FIELDS, TOO_DEEP = range(4)
"""What the walk has to say of a row."""
AS_BYTES, AS_TEXT = 0xC6, 0xDB

SEED = 0xCBF29CE484222325
PRIME = 0x100000001B3
_OBJECT, _ARRAY = 8, 9
_EXACT = np.uint64(2**64 - 1)


@compiled
def gather(data: Bytes, starts: Integers, lengths: Integers, tag: int) -> Bytes:
    """A MessagePack array of the given stretches of `data`."""
    packed = np.empty(5 + 5 * len(starts) + lengths.sum(), np.uint8)
    at = 0
    for index in range(-1, len(starts)):
        size = len(starts) if index < 0 else lengths[index]
        packed[at] = 0xDD if index < 0 else tag
        for byte in range(4):
            packed[at + 1 + byte] = (size >> (24 - 8 * byte)) & 0xFF
        at += 5
        if index >= 0:
            source, target = data[starts[index] : starts[index] + size], packed[at : at + size]
            for byte in range(len(source)):
                target[byte] = source[byte]
            at += size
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
    """Put the values of an array of maps into `cells[slot, row]`, and return a verdict for each row.

    `hashes` and `slots` are open-addressed tables of dotted names: row 0 as spelled, row 1 as folded.
    Whole numbers in the first `number_slots` become floats.
    """
    verdicts = np.zeros(kinds.shape[1], np.uint8)
    floats = cells.view(np.float64)
    claims = np.zeros(kinds.shape[0], np.uint64)
    left = np.zeros(nesting + 1, np.int64)
    in_object = np.zeros(nesting + 1, np.bool_)
    named = np.zeros(nesting + 1, np.bool_)
    paths = np.full((nesting + 1, 2), SEED, np.uint64)
    prime, dot = np.uint64(PRIME), np.uint64(ord("."))
    at = _token(data, 0)[2]
    for row in range(kinds.shape[1]):
        _, left[0], at = _token(data, at)
        in_object[0] = named[0] = True
        depth, fields = 0, left[0]
        while depth >= 0:
            if left[depth] == 0:
                depth -= 1
                continue
            left[depth] -= 1
            exact, folded = paths[depth, 0], paths[depth, 1]
            if in_object[depth]:
                _, size, at = _token(data, at)
                for byte in data[at : at + size]:
                    exact = (exact ^ np.uint64(byte)) * prime
                    if folding[byte]:
                        folded = (folded ^ np.uint64(folding[byte])) * prime
                at += size
            kind, value, at = _token(data, at)
            if named[depth]:
                slot, claim = _find(hashes, slots, 0, exact), _EXACT
                if slot < 0:
                    slot, claim = _find(hashes, slots, 1, folded), exact
                if slot < 0:
                    if kind != _OBJECT:
                        verdicts[row] = max(verdicts[row], UNKNOWN_FIELD)
                elif kinds[slot, row] == ABSENT or claim >= claims[slot]:  # key order must not decide
                    claims[slot] = claim
                    kinds[slot, row] = min(kind, NESTED)
                    if slot < number_slots and kind in (INTEGER, UNSIGNED):
                        kinds[slot, row] = FLOAT
                        floats[slot, row] = float(value) if kind == INTEGER else float(np.uint64(value))
                    else:
                        cells[slot, row] = at << 32 | value if kind == TEXT else value
            if kind == TEXT:
                at += value
            elif kind >= _OBJECT and depth + 1 >= nesting:
                verdicts[row] = TOO_DEEP
                at = _skip(data, at, value * 2 if kind == _OBJECT else value)
            elif kind >= _OBJECT:
                depth += 1
                left[depth], in_object[depth] = value, kind == _OBJECT
                named[depth] = named[depth - 1] and kind == _OBJECT
                paths[depth, 0], paths[depth, 1] = (exact ^ dot) * prime, (folded ^ dot) * prime
                fields += value if kind == _OBJECT else 0
        if fields > most_fields:
            verdicts[row] = max(verdicts[row], TOO_MANY_FIELDS)
    return verdicts


@compiled
def _find(hashes: Hashes, slots: Integers, table: int, name: np.uint64) -> int:
    mask = hashes.shape[1] - 1
    place = np.int64(name & np.uint64(mask))
    while slots[table, place] >= 0 and hashes[table, place] != name:
        place = (place + 1) & mask
    return slots[table, place]  # type: ignore[no-any-return]


@compiled
def _skip(data: Bytes, at: int, count: int) -> int:
    while count:
        kind, value, at = _token(data, at)
        at += value if kind == TEXT else 0
        count += (2 * value if kind == _OBJECT else value if kind == _ARRAY else 0) - 1
    return at


@compiled
def _token(data: Bytes, at: int) -> tuple[int, int, int]:
    """The kind at `at`, its value or size, and where its contents or the next token start."""
    tag = int(np.int64(data[at]))
    if 0xA0 <= tag < 0xC0:
        return TEXT, tag - 0xA0, at + 1
    if tag < 0x80 or tag >= 0xE0:
        return INTEGER, tag if tag < 0x80 else tag - 0x100, at + 1
    if tag < 0xA0:
        return _OBJECT if tag < 0x90 else _ARRAY, tag & 0x0F, at + 1
    if tag <= 0xC3:
        return NULL if tag == 0xC0 else BOOLEAN, tag & 1, at + 1
    if tag == 0xCB:
        kind, width = FLOAT, 8
    elif tag <= 0xD3:
        kind, width = INTEGER, 1 << (tag & 3)
    elif tag <= 0xDB:
        kind, width = TEXT, 1 << (tag - 0xD9)
    else:
        kind, width = _ARRAY if tag <= 0xDD else _OBJECT, 2 << (tag & 1)
    value = -1 if 0xD0 <= tag <= 0xD3 and data[at + 1] >= 0x80 else 0
    for byte in range(width):
        value = value << 8 | int(np.int64(data[at + 1 + byte]))
    return UNSIGNED if tag == 0xCF and value < 0 else kind, value, at + 1 + width
