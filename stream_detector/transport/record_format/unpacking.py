"""One partition's part of a fetch response, unpacked a bounded piece at a time."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from crc32c import crc32c

from stream_detector.arrays import Flags, Integers
from stream_detector.transport.record_format import batch_parsing as parsing
from stream_detector.transport.record_format.batch_parsing import (
    ATTRIBUTES,
    BASE_OFFSET,
    BODY,
    COUNT,
    END,
    NEXT_OFFSET,
)
from stream_detector.transport.record_format.decompression import OversizedError, decompress
from stream_detector.transport.record_format.record_table import Batch

PIECE_RECORDS = 32_768
PIECE_BYTES = 8 << 20
"""A piece ends at the record that reaches either bound, even in the middle of a producer's batch."""


@dataclass(frozen=True)
class Oversized:
    """A producer's batch that expands past the limit. None of its records is read."""

    partition: int
    offset: int
    data: bytes


@dataclass(frozen=True)
class Piece:
    """A bounded run of one partition's records. `last` says that the fetch response has no more."""

    partition: int
    batch: Batch
    oversized: list[Oversized]
    next_offset: int
    leader_epoch: int
    last: bool


def unpack(
    data: bytes, partition: int, first_offset: int, aborted: Iterable[tuple[int, int]]
) -> Iterator[Piece]:
    """The committed records from `first_offset` on. Raises ValueError for damaged data.

    `aborted` has the first offset and the producer of each aborted transaction.
    """
    index = _index(data)
    if data and not len(index):
        raise ValueError("a batch is damaged, or in a format from before Kafka 0.11")
    wanted = _committed(index, sorted(aborted, reverse=True))
    totals, done = index[:, COUNT].cumsum(), 0
    while done < len(index):
        # Take batches until they have enough records for a piece, or fewer if they decompress to too much.
        stop = int(totals.searchsorted(totals[done] - index[done, COUNT] + PIECE_RECORDS)) + 1
        chosen, bodies = index[done:stop][wanted[done:stop]], data
        oversized: list[Oversized] = []
        if (chosen[:, ATTRIBUTES] & parsing.CODEC).any():
            bodies, expanded, oversized = _decompressed(data, chosen, partition)
            if len(expanded) < len(chosen):
                stop = done + int(np.flatnonzero(wanted[done:stop])[len(expanded)])
            chosen = expanded
        _verify_checksums(data, index[done:stop])
        final, done = index[done:stop][-1].tolist(), stop
        batch = _next_records(bodies, chosen, partition, first_offset)
        while chosen[:, COUNT].any():  # they held more than one piece
            offset = int(batch.offsets[-1])
            epoch = chosen[chosen[:, BASE_OFFSET] <= offset, parsing.EPOCH].max(initial=-1)
            yield Piece(partition, batch, [], offset + 1, int(epoch), last=False)
            batch = _next_records(bodies, chosen, partition, first_offset)
        next_offset = max(first_offset, final[NEXT_OFFSET])
        yield Piece(partition, batch, oversized, next_offset, final[parsing.EPOCH], last=done >= len(index))


def warm_up() -> None:
    """Load the compiled code, which the first record would otherwise wait for."""
    _next_records(b"", _index(b""), 0, 0)


def _index(data: bytes) -> Integers:
    """A row for each whole batch, with the fields of its header."""
    index: Integers = np.empty((len(data) // parsing.HEADER_BYTES, COUNT + 1), np.int64)
    return index[: parsing.index_batches(np.frombuffer(data, np.uint8), index)]


def _committed(index: Integers, aborted: list[tuple[int, int]]) -> Flags:
    """Which batches to read: not aborted ones, nor control batches, which end a producer's transaction."""
    wanted: Flags = index[:, ATTRIBUTES] & parsing.CONTROL == 0
    if not aborted:
        return wanted
    aborting = set()
    for batch in np.flatnonzero(index[:, ATTRIBUTES] & parsing.TRANSACTIONAL):
        while aborted and aborted[-1][0] < index[batch, NEXT_OFFSET]:
            aborting.add(aborted.pop()[1])
        producer = index[batch, parsing.PRODUCER]
        if not wanted[batch]:
            aborting.discard(producer)
        wanted[batch] &= producer not in aborting
    return wanted


def _verify_checksums(data: bytes, index: Integers) -> None:
    starts = index[:, BODY] - (parsing.HEADER_BYTES - parsing.CHECKED_FROM)
    # Nested maps run no bytecode per batch, which matters when each holds one record.
    spans = map(memoryview(data).__getitem__, map(slice, starts.tolist(), index[:, END].tolist()))
    if list(map(crc32c, spans)) != index[:, parsing.CHECKSUM].tolist():
        raise ValueError("a batch fails its checksum")


def _decompressed(data: bytes, index: Integers, partition: int) -> tuple[bytes, Integers, list[Oversized]]:
    """Decompress as many batches as fit in a piece. Returns their bytes, and an index into those bytes."""
    view, size = memoryview(data), 0
    bodies: list[bytes | memoryview] = []
    oversized = []
    for start, end, attributes in index[:, [BODY, END, ATTRIBUTES]].tolist():
        try:
            codec = attributes & parsing.CODEC
            bodies.append(decompress(codec, view[start:end]) if codec else view[start:end])
        except OversizedError:
            entry = index[len(bodies)]
            oversized.append(
                Oversized(partition, int(entry[BASE_OFFSET]), data[start - parsing.HEADER_BYTES : end])
            )
            entry[COUNT], size = 0, PIECE_BYTES
            bodies.append(b"")
        if (size := size + len(bodies[-1])) >= PIECE_BYTES:
            break
    index = index[: len(bodies)]
    bounds = [0, *itertools.accumulate(map(len, bodies))]
    index[:, BODY], index[:, END] = bounds[:-1], bounds[1:]
    return b"".join(bodies), index, oversized


def _next_records(bodies: bytes, index: Integers, partition: int, first_offset: int) -> Batch:
    """As many unread records as fit in a piece. They are marked as read in `index`."""
    data = np.frombuffer(bodies, np.uint8)
    table = np.empty((parsing.COLUMNS, min(int(index[:, COUNT].sum()), PIECE_RECORDS)), np.int64)
    count = parsing.parse_records(data, index, first_offset, table, PIECE_BYTES)
    if count < 0:
        raise ValueError("a batch holds a malformed record")
    table[parsing.PARTITION] = partition
    return Batch(data, table[:, :count])
