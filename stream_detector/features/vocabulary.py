"""How common each value of a category was in history."""

from functools import cached_property

import numpy as np

from stream_detector.arrays import Floats, Hashes, Integers
from stream_detector.features.hashing import MISSING
from stream_detector.features.index import find, new_index
from stream_detector.stored import Stored, Tensor


class Vocabulary(Stored):
    """A value's surprise is minus the log of the chance of a value as rare.

    So a field of a million equally likely merchants adds no more than one of two countries. The chance of an
    unseen value is the share of history that was seen once (Good-Turing), so where new values are routine
    they are no surprise.
    """

    hashes: Tensor
    counts: Tensor
    """Commonest first."""
    common: list[str]
    """The first few values. The network sees which of these an event has."""
    rows: int
    unseen_share: float

    def find(self, values: Hashes) -> Integers:
        """Each value's rank, or -1 if history lacks it."""
        return find(self._index, self.hashes, values)

    def surprises(self, values: Hashes, ranks: Integers, in_history: bool) -> Floats:
        """A row of history must not vouch for itself, so it counts as seen once less."""
        table = self._surprise_of((self._counts - 1).clip(min=0)) if in_history else self._surprises
        return np.where(values == MISSING, np.float32(0), table[ranks])

    @cached_property
    def is_closed(self) -> bool:
        """Whether nearly all of history had a common value, so that the network knows no other kind."""
        return bool(self.counts[: len(self.common)].sum() > 0.99 * self.rows)

    @cached_property
    def _index(self) -> Integers:
        return new_index(self.hashes, len(self.hashes))

    @cached_property
    def _counts(self) -> Integers:
        return np.append(self.counts, 0)  # rank -1 lands here

    @cached_property
    def _surprises(self) -> Floats:
        return self._surprise_of(self._counts)

    def _surprise_of(self, counts: Integers) -> Floats:
        # Values seen c + 1 times in history show how often values seen c times will come.
        rising = self.counts[::-1]
        rows_up_to = np.append(0, rising.cumsum())[np.searchsorted(rising, counts + 1, side="right")]
        singles = (rising == 1).sum()
        chance = self.unseen_share + (rows_up_to - singles) / self.rows
        return np.asarray(-np.log(chance.clip(max=1)), np.float32)
