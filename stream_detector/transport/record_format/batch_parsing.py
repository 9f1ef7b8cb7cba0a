"""Compiled loops that parse Kafka's record batches (message format 2). Every read is bounds-checked.

The layout is under "Record Batch" at https://kafka.apache.org/documentation/#recordbatch.
"""

import numpy as np

from stream_detector.arrays import Bytes, Integers
from stream_detector.compiled import compiled

HEADER_BYTES = 61
CHECKED_FROM = 21
"""A batch's checksum covers it from here to its end."""
CODEC, APPEND_TIME, TRANSACTIONAL, CONTROL = 0x07, 0x08, 0x10, 0x20

# The columns of the index, which has an entry for each batch.
BODY, END, BASE_OFFSET, NEXT_OFFSET, EPOCH, CHECKSUM, ATTRIBUTES, BASE_TIME, PRODUCER, COUNT = range(10)
# The columns of the table, which has an entry for each record. KEY, VALUE and HEADERS take two columns each:
# where the bytes start, and their length.
PARTITION, OFFSET, TIMESTAMP, KEY, VALUE, HEADERS, COLUMNS = 0, 1, 2, 3, 5, 7, 9


@compiled
def _signed(data: Bytes, at: int, size: int) -> int:
    """The big-endian integer of `size` bytes."""
    number = np.int64(np.int8(data[at]))
    for index in range(at + 1, at + size):
        number = number << 8 | np.int64(data[index])
    return int(number)


@compiled
def _varint(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """A zigzag varint and the position after it, which is past `end` if the number is cut off."""
    bits = np.uint64(0)
    for index in range(at, min(at + 10, end)):
        bits |= np.uint64(data[index] & 0x7F) << np.uint64(7 * (index - at))
        if data[index] < 0x80:
            return int(np.int64(bits >> np.uint64(1)) ^ -np.int64(bits & np.uint64(1))), index + 1
    return 0, end + 1


@compiled
def index_batches(data: Bytes, index: Integers) -> int:
    """Fill `index[batch]`, and return how many whole batches there are before any that cannot be read."""
    at = 0
    for batch in range(len(index)):
        if at + HEADER_BYTES > len(data):
            return batch
        end, count = at + 12 + _signed(data, at + 8, 4), _signed(data, at + 57, 4)
        if end < at + HEADER_BYTES or end > len(data) or data[at + 16] != 2 or count < 0:
            return batch
        entry = index[batch]
        entry[BODY], entry[END], entry[COUNT] = at + HEADER_BYTES, end, count
        entry[BASE_OFFSET] = _signed(data, at, 8)
        entry[NEXT_OFFSET] = entry[BASE_OFFSET] + _signed(data, at + 23, 4) + 1
        entry[EPOCH] = _signed(data, at + 12, 4)
        entry[CHECKSUM] = _signed(data, at + 17, 4) & 0xFFFFFFFF
        entry[ATTRIBUTES] = _signed(data, at + 21, 2)
        entry[BASE_TIME] = _signed(data, at + (35 if entry[ATTRIBUTES] & APPEND_TIME else 27), 8)
        entry[PRODUCER] = _signed(data, at + 43, 8)
        at = end
    return len(index)


@compiled
def parse_records(data: Bytes, index: Integers, first_offset: int, table: Integers, most_bytes: int) -> int:
    """Fill `table` with the records from `first_offset` on. Returns how many, or -1 if any is malformed.

    It stops early when the table is full or holds `most_bytes` of records. The index's `BODY` and `COUNT`
    are left at what is still unread, so that another call goes on from there.
    """
    row = taken_bytes = 0
    for batch in range(len(index)):
        at, batch_end = index[batch, BODY], index[batch, END]
        if at < 0 or batch_end > len(data):
            return -1
        for unread in range(index[batch, COUNT], 0, -1):
            if row == table.shape[1] or taken_bytes >= most_bytes:
                index[batch, BODY], index[batch, COUNT] = at, unread
                return row
            size, at = _varint(data, at, batch_end)
            if size < 0 or size > batch_end - at:
                return -1
            end = at + size
            time_delta, at = _varint(data, at + 1, end)
            offset_delta, at = _varint(data, at, end)
            for column in (KEY, VALUE):
                length, at = _varint(data, at, end)
                if length < -1 or at >= end or length >= end - at:
                    return -1
                table[column, row], table[column + 1, row] = at, length
                at += max(length, 0)
            table[HEADERS, row], table[HEADERS + 1, row] = at, end - at
            table[OFFSET, row] = index[batch, BASE_OFFSET] + offset_delta
            appended = index[batch, ATTRIBUTES] & APPEND_TIME
            table[TIMESTAMP, row] = index[batch, BASE_TIME] + (0 if appended else time_delta)
            if table[OFFSET, row] >= first_offset:
                row, taken_bytes = row + 1, taken_bytes + size
            at = end
        if at != batch_end:
            return -1
        index[batch, BODY], index[batch, COUNT] = at, 0
    return row
