"""Statistics of one channel's readings, device by device."""

import numpy as np
import polars as pl

from stream_detector.arrays import Array, Floats, Integers


class Groups:
    """The runs of equal keys."""

    def __init__(self, keys: Array) -> None:
        self.starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
        self.keys = keys[self.starts]
        self.sizes = np.diff(self.starts, append=len(keys))
        self.of = np.repeat(np.arange(len(self.starts)), self.sizes)
        """The group of each row."""

    def ordinals(self) -> Integers:
        """Each row's place in its group, from 0."""
        ordinals: Integers = np.arange(len(self.of)) - self.starts[self.of]
        return ordinals

    def parts(self, count: int) -> "Groups":
        """Each group cut into `count` equal runs, or fewer if it is that short."""
        return Groups(self.of * count + self.ordinals() * count // self.sizes[self.of])

    def means(self, values: Array) -> Floats:
        means: Floats = np.add.reduceat(values, self.starts, dtype=np.float64) / self.sizes
        return means

    def centred(self, values: Array) -> Floats:
        centred: Floats = values - self.means(values)[self.of]
        return centred

    def quantiles(self, values: Floats, share: float) -> Floats:
        table = pl.DataFrame({"group": self.of, "value": values}).set_sorted("group")
        return table.group_by("group", maintain_order=True).quantile(share, "lower")["value"].to_numpy()
