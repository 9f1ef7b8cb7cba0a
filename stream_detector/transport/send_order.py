"""The order of records across partitions.

Timestamps count milliseconds, and `replay` sends thousands of records in one. So it numbers its records in a
header, and that number decides among records with the same timestamp.
"""

from typing import TypeAlias

import numpy as np
import numpy.typing as npt

from stream_detector.arrays import Integers
from stream_detector.packed import Packed
from stream_detector.transport.record_format.record_table import Batch

SendTimes: TypeAlias = npt.NDArray[np.complex128]
"""A timestamp in each real part and a sequence number in each imaginary part.

Numpy sorts and compares complex numbers by the real part first, which is the order that is wanted here.
"""

SEQUENCE_HEADER = b"replay-seq"
_NUMBER = np.dtype(">i8")
# Kafka writes the count of headers and each length as a zigzag varint, which doubles a small number.
_PREFIX = np.array([2 * 1, 2 * len(SEQUENCE_HEADER), *SEQUENCE_HEADER, 2 * _NUMBER.itemsize], np.uint8)
_ENCODED_BYTES = len(_PREFIX) + _NUMBER.itemsize


def sequence_headers(first: int, count: int) -> Packed:
    """The encoded headers of `count` records that are numbered from `first`."""
    encoded = np.empty((count, _ENCODED_BYTES), np.uint8)
    encoded[:, : len(_PREFIX)] = _PREFIX
    encoded[:, len(_PREFIX) :] = np.arange(first, first + count).astype(_NUMBER)[:, None].view(np.uint8)
    return Packed(encoded.ravel(), np.arange(count) * _ENCODED_BYTES, np.full(count, _ENCODED_BYTES))


def send_times(batch: Batch) -> SendTimes:
    """When each record was sent. One that `replay` did not write has the sequence number 0."""
    sent, headers = batch.timestamps.astype(np.complex128), batch.headers
    rows = np.flatnonzero(headers.lengths == _ENCODED_BYTES)
    if len(rows):
        encoded = np.lib.stride_tricks.sliding_window_view(headers.data, _ENCODED_BYTES)[headers.starts[rows]]
        numbered = (encoded[:, : len(_PREFIX)] == _PREFIX).all(axis=1)
        sent.imag[rows[numbered]] = encoded[numbered, len(_PREFIX) :].view(_NUMBER).ravel()
    return sent


def in_time_order(batch: Batch) -> Integers:
    """The rows by when they were sent, except that each partition keeps its own order."""
    runs = np.split(send_times(batch), np.flatnonzero(np.diff(batch.partitions)) + 1)
    # Lower each time to the earliest that follows it in its partition, so that sorting keeps that order.
    lowered = [np.minimum.accumulate(run[::-1])[::-1] for run in runs]
    return np.argsort(np.concatenate(lowered), kind="stable")
