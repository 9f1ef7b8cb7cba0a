"""Kafka records as one buffer and one table, with no Python object per record."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stream_detector.arrays import Bytes, Integers
from stream_detector.packed import Packed
from stream_detector.transport.record_format import batch_parsing as columns
from stream_detector.transport.record_format.batch_parsing import HEADERS, KEY, VALUE

_START_COLUMNS = [KEY, VALUE, HEADERS]


@dataclass(frozen=True)
class Batch:
    """Each partition's records are together and in order, and their bytes lie in the same order."""

    data: Bytes
    table: Integers
    """`table[column][record]`, with the columns of `batch_parsing`."""

    @classmethod
    def joined(cls, batches: Sequence["Batch"]) -> "Batch":
        batches = [batch for batch in batches if batch]
        if len(batches) <= 1:
            return batches[0] if batches else EMPTY
        table = np.concatenate([batch.table for batch in batches], axis=1)
        firsts = [batch.table[KEY, 0] for batch in batches]
        pieces = [batch.data[at : at + batch.size] for batch, at in zip(batches, firsts, strict=True)]
        sizes = np.array([len(piece) for piece in pieces])
        table[_START_COLUMNS] += np.repeat(sizes.cumsum() - sizes - firsts, [len(batch) for batch in batches])
        return cls(np.frombuffer(b"".join([piece.data for piece in pieces]), np.uint8), table)

    def __len__(self) -> int:
        return int(self.table.shape[1])

    def take(self, rows: Integers | slice) -> "Batch":
        return Batch(self.data, self.table[:, rows] if isinstance(rows, slice) else self.table.take(rows, 1))

    def last_rows(self) -> list[int]:
        """The row of each partition's last record."""
        return [int(row) for row in np.flatnonzero(np.diff(self.partitions, append=-1))]

    @property
    def size(self) -> int:
        """The bytes that these records span. `data` may hold many others."""
        table = self.table
        return int(table[HEADERS, -1] + table[HEADERS + 1, -1] - table[KEY, 0]) if len(self) else 0

    @property
    def partitions(self) -> Integers:
        return self.table[columns.PARTITION, :]

    @property
    def offsets(self) -> Integers:
        return self.table[columns.OFFSET, :]

    @property
    def timestamps(self) -> Integers:
        """In milliseconds."""
        return self.table[columns.TIMESTAMP, :]

    @property
    def keys(self) -> Packed:
        return self._strings(KEY)

    @property
    def values(self) -> Packed:
        return self._strings(VALUE)

    @property
    def headers(self) -> Packed:
        """Still in Kafka's encoding, which is all that copying them needs."""
        return self._strings(HEADERS)

    def _strings(self, column: int) -> Packed:
        return Packed(self.data, self.table[column], self.table[column + 1])


EMPTY = Batch(np.frombuffer(b"", np.uint8), np.zeros((columns.COLUMNS, 0), np.int64))
