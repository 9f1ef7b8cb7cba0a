"""Compiled loops that carry values between Python objects and arrays, by way of MessagePack.

msgspec writes and reads MessagePack ten times faster than Python can visit the objects. The walk only
ever sees what msgspec wrote, never a producer's bytes.
"""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from stream_detector.arrays import Bytes, Hashes, Integers
from stream_detector.compiled import compiled
from stream_detector.events.names import fold, loose_names
from stream_detector.fnv import FNV_BASIS, FNV_PRIME, fnv1a
from stream_detector.packed import Packed

ABSENT, NULL, FLOAT, INTEGER, UNSIGNED, BOOLEAN, TEXT, NESTED = range(8)
"""The kind of a cell. Its value is a number's 64 bits or, for TEXT, its start and then its length."""
LENGTH_BITS = 24
UNKNOWN_FIELD, TOO_MANY_FIELDS, TOO_DEEP = 1, 2, 4
"""What the walk can find in an event, as bits."""

_OBJECT, _ARRAY = 8, 9
_EXACT_MATCH = np.uint64(2**64 - 1)
_DOT = np.uint64(ord("."))
_FOLDED_BYTES = np.array([ord(fold(chr(byte)) or "\0") for byte in range(256)], np.uint8)
"""What `fold` makes of each byte, or 0 if it drops it."""


def _meaning(tag: int) -> tuple[int, int, int]:
    """For a token's first byte: its kind, how many bytes of value or size follow, and any value in itself."""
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


def unpack(strings: Packed) -> list[bytes]:
    """A Python object for each string, empty where it is absent."""
    data = strings.data.view()
    data.flags.writeable = False  # one type for numba, so one compilation
    starts, lengths = strings.starts.astype(np.int64), np.maximum(strings.lengths, 0, dtype=np.int64)
    return msgspec.msgpack.decode(gather(data, starts, lengths, True).data, type=list)


def name_tables(fields: Sequence[str]) -> tuple[Hashes, Integers]:
    """Two hash tables with linear probing, from a name's FNV-1a to its field's position, or else to -1.

    Row 0 has the names as they are spelled, and row 1 has them folded.
    """
    size = 4 << len(fields).bit_length()
    hashes, slots = np.zeros((2, size), np.uint64), np.full((2, size), -1)
    exact = {field: slot for slot, field in enumerate(fields)}
    loose = {name: exact[field] for name, field in loose_names(fields).items()}
    for table, by_name in enumerate((exact, loose)):
        names = Packed.of([name.encode() for name in by_name])
        name_hashes = fnv1a(names.data, names.starts, names.lengths)
        for hashed, slot in zip(name_hashes, by_name.values(), strict=True):
            place = hashed % size
            while slots[table, place] >= 0:
                place = (place + 1) % size
            hashes[table, place], slots[table, place] = hashed, slot
    return hashes, slots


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
    kinds: Bytes,
    cells: Integers,
    nesting: int,
    most_fields: int,
) -> Bytes:
    """Fill `kinds[slot, row]` and `cells[slot, row]` from arrays of maps, and return each row's findings.

    `hashes` and `slots` are from `name_tables`. A nested key continues the hash of its parent's name, so
    dotted names are never built. The helpers are closures because numba inlines those.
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

    def hashed(name: np.uint64, start: int, size: int, folded: bool) -> np.uint64:
        for at in range(start, start + size):
            letter = np.int64(_FOLDED_BYTES[byte(at)]) if folded else byte(at)
            name = (name ^ np.uint64(letter)) * FNV_PRIME if letter or not folded else name
        return name

    findings = np.zeros(kinds.shape[1], np.uint8)
    ranks = np.zeros(kinds.shape[0], np.uint64)
    outer_left = np.zeros(nesting, np.int64)  # for each enclosing container, its items still to come
    exact_paths, folded_paths = np.full(nesting, FNV_BASIS), np.full(nesting, FNV_BASIS)
    at = 0
    for row in range(kinds.shape[1]):
        kind, left, at = token(at)
        if kind == _ARRAY:
            _, left, at = token(at)
        depth, named_depth, fields = 0, 0, left  # deeper than `named_depth` is the inside of a list
        while left or depth:
            if not left:
                depth -= 1
                left, named_depth = outer_left[depth], min(named_depth, depth)
                continue
            left -= 1
            named = depth == named_depth
            _, size, key = token(at) if named else (TEXT, 0, at)
            kind, value, at = token(key + size)
            exact = hashed(exact_paths[named_depth], key, size, False)
            if named:
                # Of two keys for one field, the exact one wins, or else the higher hash, in any order.
                slot, rank = find(0, exact), _EXACT_MATCH
                if slot < 0:
                    slot, rank = find(1, hashed(folded_paths[depth], key, size, True)), exact
                if slot < 0:
                    findings[row] |= 0 if kind == _OBJECT else UNKNOWN_FIELD
                elif rank >= ranks[slot] or kinds[slot, row] == ABSENT:
                    ranks[slot], kinds[slot, row] = rank, min(kind, NESTED)
                    cells[slot, row] = at << LENGTH_BITS | value if kind == TEXT else value
            if kind == TEXT:
                at += value
            elif kind >= _OBJECT:
                items = 2 * value if kind == _OBJECT else value
                findings[row] |= TOO_DEEP if depth + 1 >= nesting else 0
                if depth == nesting:  # past the limit, items are only skipped
                    left += items
                    continue
                outer_left[depth], left = left, items
                depth += 1
                if named and kind == _OBJECT and depth < nesting:
                    exact_paths[depth] = (exact ^ _DOT) * FNV_PRIME
                    folded = hashed(folded_paths[named_depth], key, size, True)
                    folded_paths[depth] = (folded ^ _DOT) * FNV_PRIME
                    named_depth, left, fields = depth, value, fields + value
        findings[row] |= TOO_MANY_FIELDS if fields > most_fields else 0
    return findings
