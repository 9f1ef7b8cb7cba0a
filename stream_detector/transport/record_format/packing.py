"""Writing columns of records as Kafka record batches, and hashing their keys to choose partitions."""

import math
import struct

import numpy as np
import zstandard
from crc32c import crc32c

from stream_detector.arrays import Bytes, Integers
from stream_detector.compiled import compiled
from stream_detector.packed import Packed
from stream_detector.transport.record_format.batch_parsing import HEADER_BYTES

RECORD_OVERHEAD = 32
"""An upper bound on the bytes of a record's size, attributes, time, offset and lengths."""
_ZSTD = 4
_HEADER_START = struct.Struct(">qiibI")
"""Base offset, length, leader epoch, format version, and the CRC of all that follows."""
_HEADER_REST = struct.Struct(">hiqqqhii")
"""Attributes, last offset delta, first and latest time, producer id, epoch and sequence, and record count."""


def sizes(keys: Packed, values: Packed, headers: Packed) -> Integers:
    strings: Integers = keys.lengths.clip(min=0) + values.lengths.clip(min=0) + headers.lengths
    return strings + RECORD_OVERHEAD


def pack(
    keys: Packed, values: Packed, headers: Packed, timestamps: Integers, max_bytes: float = math.inf
) -> bytearray:
    """One record batch. It is compressed only if it would be over `max_bytes` otherwise."""
    count, base, latest = len(values), int(timestamps[0]), int(timestamps.max())
    batch = bytearray(HEADER_BYTES + int(sizes(keys, values, headers).sum()))
    strings = (*_arrays(keys), *_arrays(values), *_arrays(headers))
    end = _write_records(np.frombuffer(batch, np.uint8), timestamps - base, *strings)
    del batch[end:]
    codec = _ZSTD if end > max_bytes else 0
    if codec:
        batch[HEADER_BYTES:] = zstandard.compress(batch[HEADER_BYTES:])
    _HEADER_REST.pack_into(batch, _HEADER_START.size, codec, count - 1, base, latest, -1, -1, -1, count)
    checksum = crc32c(memoryview(batch)[_HEADER_START.size :])
    _HEADER_START.pack_into(batch, 0, 0, len(batch) - 12, -1, 2, checksum)
    return batch


def key_hashes(keys: Packed) -> Integers:
    """MurmurHash2, by which Java's producer and most others choose a key's partition."""
    return _murmur2(*_arrays(keys))


def _arrays(packed: Packed) -> tuple[Bytes, Integers]:
    """Always a read-only buffer and int64 spans, so that numba compiles each loop only once."""
    data = packed.data.view()
    data.flags.writeable = False
    return data, np.stack([packed.starts, packed.lengths]).astype(np.int64)


@compiled
def _put_varint(out: Bytes, at: int, number: int) -> int:
    bits = np.uint64((number << 1) ^ (number >> 63))
    while bits >= np.uint64(0x80):
        out[at], at, bits = bits | np.uint64(0x80), at + 1, bits >> np.uint64(7)
    out[at] = bits
    return at + 1


@compiled
def _copy(out: Bytes, at: int, data: Bytes, start: int, length: int) -> int:
    source, target = data[start : start + max(length, 0)], out[at:]
    for index in range(len(source)):
        target[index] = source[index]
    return at + len(source)


@compiled
def _write_records(
    out: Bytes,
    time_deltas: Integers,
    keys: Bytes,
    key_spans: Integers,
    values: Bytes,
    value_spans: Integers,
    headers: Bytes,
    header_spans: Integers,
) -> int:
    at, scratch = HEADER_BYTES, np.empty(RECORD_OVERHEAD, np.uint8)
    for row in range(len(time_deltas)):
        key_length, value_length, header_length = key_spans[1, row], value_spans[1, row], header_spans[1, row]
        size = 1 + max(key_length, 0) + max(value_length, 0) + header_length
        for number in (time_deltas[row], row, key_length, value_length):
            size += _put_varint(scratch, 0, number)
        at = _put_varint(out, _put_varint(out, _put_varint(out, at, size) + 1, time_deltas[row]), row)
        at = _copy(out, _put_varint(out, at, key_length), keys, key_spans[0, row], key_length)
        at = _copy(out, _put_varint(out, at, value_length), values, value_spans[0, row], value_length)
        at = _copy(out, at, headers, header_spans[0, row], header_length)
    return at


@compiled
def _murmur2(data: Bytes, spans: Integers) -> Integers:
    multiplier, mask = 0x5BD1E995, 0xFFFFFFFF
    hashes = np.empty(spans.shape[1], np.int64)
    for row in range(len(hashes)):
        start, length = spans[0, row], max(spans[1, row], 0)
        state = 0x9747B28C ^ length
        for at in range(start, start + length, 4):
            word, width = 0, min(4, start + length - at)
            for index in range(width):
                word |= int(data[at + index]) << 8 * index
            if width == 4:
                word = word * multiplier & mask
                state = (state * multiplier ^ (word ^ word >> 24) * multiplier) & mask
            else:
                state = (state ^ word) * multiplier & mask
        state = (state ^ state >> 13) * multiplier & mask
        hashes[row] = (state ^ state >> 15) & 0x7FFFFFFF
    return hashes
