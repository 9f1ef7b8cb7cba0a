"""Many byte strings in one buffer, so that a batch needs no Python object per event."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from stream_detector.arrays import Bytes, Integers

if TYPE_CHECKING:
    import polars as pl

BYTE_ORDER_MARK = b"\xef\xbb\xbf"
NULL = -1
"""The length of a string that is absent, such as a tombstone's value."""


@dataclass(frozen=True)
class Packed:
    """String `i` is `data[starts[i]:starts[i] + lengths[i]]`. Strings need not touch or be in order."""

    data: Bytes
    starts: Integers
    lengths: Integers

    @classmethod
    def of(cls, strings: Sequence[bytes | None]) -> "Packed":
        lengths = np.array([NULL if string is None else len(string) for string in strings], np.int64)
        return cls._end_to_end(b"".join(filter(None, strings)), lengths)

    @classmethod
    def of_texts(cls, column: "pl.Series") -> "Packed":
        lengths = np.nan_to_num(column.str.len_bytes().to_numpy(), nan=NULL).astype(np.int64)
        return cls._end_to_end((column.str.join("").item() or "").encode(), lengths)

    @classmethod
    def of_lines(cls, text: bytes, boundary: bytes = b"\n") -> "Packed":
        """The lines that are not blank, without their endings.

        A line ends at the first byte of `boundary`. A second byte, if any, is what the next must start with.
        """
        data = np.frombuffer(text, np.uint8)
        ends = np.flatnonzero(data == boundary[0])
        if len(boundary) > 1:
            ends = ends[data.take(ends + 1, mode="clip") == boundary[1]]
        starts, ends = np.append(0, ends + 1), np.append(ends, len(data))
        starts, ends = starts[starts < ends], ends[starts < ends]
        lines = cls(data, starts, ends - starts - (data[ends - 1] == ord("\r")))
        indented = np.flatnonzero(data[starts] <= ord(" ")).tolist()
        blank = [row for row in indented if not (lines[row] or b"").strip()]
        return lines.take(np.delete(np.arange(len(lines)), blank))

    @classmethod
    def _end_to_end(cls, data: bytes, lengths: Integers) -> "Packed":
        sizes = np.maximum(lengths, 0)
        return cls(np.frombuffer(data, np.uint8), sizes.cumsum() - sizes, lengths)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, row: int) -> bytes | None:
        start, length = self.starts[row], self.lengths[row]
        return None if length == NULL else self.data[start : start + length].tobytes()

    def take(self, rows: Integers | slice) -> "Packed":
        return Packed(self.data, self.starts[rows], self.lengths[rows])
