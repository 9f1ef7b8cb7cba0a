"""How common each value of a category was in history."""

from functools import cached_property

import numpy as np

from stream_detector.arrays import Floats, Hashes, Integers
from stream_detector.features.hashing import MISSING
from stream_detector.features.index import find, new_index
from stream_detector.stored import Stored, Tensor


class Vocabulary(Stored):
    """A value's surprise is `-log P(a value at least this rare)`.

    Unlike `-log P(this value)`, that is no higher for a million equally likely merchants than for two
    countries. The probabilities are Good-Turing estimates: values seen `c` times will together be as frequent
    as those seen `c + 1` times were in history. So where new values are routine, they are no surprise.
    """

    hashes: Tensor
    """The values, commonest first. A value's position here is its rank."""
    counts: Tensor
    common: list[str]
    """The text of the first few values. Each of these has a one-hot input."""
    rows: int
    unseen_share: float
    """The probability of a value that history lacks: the share of rows whose value occurred once."""

    def find(self, values: Hashes) -> Integers:
        """Each value's rank, or -1 if history lacks it."""
        return find(self._index, self.hashes, values)

    def surprises(self, values: Hashes, ranks: Integers, in_history: bool) -> Floats:
        """For rows of history the counts are leave-one-out, since a live event is not in the counts."""
        table = self._surprise_of((self._counts - 1).clip(min=0)) if in_history else self._surprises
        return np.where(values == MISSING, np.float32(0), table[ranks])

    @cached_property
    def is_nearly_all_common(self) -> bool:
        """Whether over 99% of history's rows had one of the `common` values."""
        return bool(self.counts[: len(self.common)].sum() > 0.99 * self.rows)

    @cached_property
    def _index(self) -> Integers:
        return new_index(self.hashes, len(self.hashes))

    @cached_property
    def _counts(self) -> Integers:
        return np.append(self.counts, 0)  # an unseen value's rank, -1, indexes this 0

    @cached_property
    def _surprises(self) -> Floats:
        return self._surprise_of(self._counts)

    def _surprise_of(self, counts: Integers) -> Floats:
        ascending = self.counts[::-1]
        rows_as_rare = np.append(0, ascending.cumsum())[np.searchsorted(ascending, counts + 1, side="right")]
        seen_once = (ascending == 1).sum()
        chance = self.unseen_share + (rows_as_rare - seen_once) / self.rows
        return np.asarray(-np.log(chance.clip(max=1)), np.float32)
