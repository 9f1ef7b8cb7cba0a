"""Many byte strings in one buffer, so that a batch needs no Python object per event."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stream_detector.arrays import Bytes, Integers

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
        sizes = lengths.clip(min=0)
        data = np.frombuffer(b"".join(filter(None, strings)), np.uint8)
        return cls(data, sizes.cumsum() - sizes, lengths)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, row: int) -> bytes | None:
        start, length = self.starts[row], self.lengths[row]
        return None if length == NULL else self.data[start : start + length].tobytes()

    def take(self, rows: Integers | slice) -> "Packed":
        return Packed(self.data, self.starts[rows], self.lengths[rows])
