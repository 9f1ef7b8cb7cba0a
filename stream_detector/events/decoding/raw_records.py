"""Events as they arrive: bytes, and where each came from."""

from dataclasses import dataclass

import numpy as np

from stream_detector.arrays import Integers
from stream_detector.packed import NULL, Packed

KEY = "@key"
TIMESTAMP = "@timestamp"


@dataclass(frozen=True)
class Records:
    """Each partition's records are together and in order. There are no tombstones."""

    values: Packed
    keys: Packed
    timestamps: Integers
    """Milliseconds since 1970, or negative where a record has none."""
    partitions: Integers
    offsets: Integers

    @classmethod
    def of(cls, values: Packed, first_offset: int = 0) -> "Records":
        """Values with no broker behind them: one partition, no keys and no timestamps."""
        zeros, absent = np.zeros(len(values), np.int64), np.full(len(values), NULL)
        offsets = np.arange(first_offset, first_offset + len(values))
        return cls(values, Packed(values.data, zeros, absent), absent, zeros, offsets)

    def __len__(self) -> int:
        return len(self.values)
