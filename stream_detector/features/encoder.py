"""Turn what the signals observed into the autoencoder's inputs and the surprises. Keeps no state."""

from typing import NamedTuple

import numpy as np

from stream_detector.arrays import Array, Flags, Floats, Hashes, Integers
from stream_detector.compiled import compiled
from stream_detector.features.index import ABSENT
from stream_detector.features.observed import Observed
from stream_detector.features.vocabulary import Vocabulary
from stream_detector.stored import Stored, Tensor

ONE_HOT = 2.0
"""The value of a one-hot input that is set. It is above 1 to stand out from the noise added in training."""
_CLIP_AT = 30
_LINEAR_UP_TO = 1e4
"""Past this, a scaled value grows logarithmically, so that its square fits in 32 bits."""
_IMPUTATION_SWEEPS = 4


class Encoded(NamedTuple):
    inputs: Floats
    """The scaled measures, then a column for each common value of each category."""
    surprises: Floats
    """The signals' surprises, then one per watched field: for its absence, or for a category's rarity."""
    unseen: Flags
    """A column per category: whether history lacked the event's value."""

    def take(self, rows: Array) -> "Encoded":
        return Encoded._make(part[rows] for part in self)


class Encoder(Stored):
    centres: Tensor
    scales: Tensor
    """A measure's input is `(measure - centre) / scale`."""
    regression: Tensor
    """Row `i` predicts measure `i` from the others, so that a missing one does not make them look wrong."""
    vocabularies: list[Vocabulary]
    missing_shares: Tensor
    """The share of history that lacked each watched field. The categories come first."""

    @property
    def width(self) -> int:
        """The number of inputs. A model with only surprises gets one input that is always 0."""
        return len(self.centres) + sum(len(vocabulary.common) for vocabulary in self.vocabularies) or 1

    def encode(self, observed: Observed, in_history: bool = False) -> Encoded:
        """`in_history` says that these rows are among those that the vocabularies counted."""
        rows, of_signals = observed.surprises.shape
        surprises = np.zeros((rows, of_signals + len(self.missing_shares)), np.float32)
        surprises[:, :of_signals] = observed.surprises
        if observed.missing.any():
            surprises[:, of_signals:] = observed.missing * -np.log(self.missing_shares)

        ranks = self.ranks(observed.categories)
        for position, vocabulary in enumerate(self.vocabularies):
            rarities = vocabulary.surprises(observed.categories[:, position], ranks[position], in_history)
            surprises[:, of_signals + position] += observed.rarity_weights[:, position] * rarities
        unseen = (ranks.T == ABSENT) & ~observed.missing[:, : len(ranks)]
        return Encoded(self.inputs(observed.measures, ranks, observed.rarity_weights), surprises, unseen)

    def ranks(self, categories: Hashes) -> Integers:
        """A row per category: the rank of each event's value in history, commonest first, or `ABSENT`."""
        ranks = np.empty(categories.shape[::-1], np.int32)
        for position, vocabulary in enumerate(self.vocabularies):
            ranks[position] = vocabulary.find(np.ascontiguousarray(categories[:, position]))
        return ranks

    def inputs(self, measures: Floats, ranks: Integers, rarity_weights: Floats) -> Floats:
        inputs = np.zeros((len(measures), self.width), np.float32)
        _scale(np.ascontiguousarray(measures), self.centres, self.scales, self.regression, inputs)
        start = len(self.centres)
        for vocabulary, its_ranks, weights in zip(self.vocabularies, ranks, rarity_weights.T, strict=True):
            is_common = (its_ranks != ABSENT) & (its_ranks < len(vocabulary.common))
            inputs[is_common, start + its_ranks[is_common]] = ONE_HOT
            if vocabulary.is_nearly_all_common:
                # The network has hardly seen a row with no one-hot input set, and would flag it. So a rare
                # value that is usual for this entity (its weight is below 1) is encoded as the commonest.
                inputs[~is_common & (weights < 1), start] = ONE_HOT
            start += len(vocabulary.common)
        return inputs

    def measures(self, inputs: Floats) -> Floats:
        """Undo the scaling."""
        measures: Floats = inputs[:, : len(self.centres)] * self.scales + self.centres
        return measures


def clipped(inputs: Floats) -> Floats:
    """Winsorised inputs, for every use but scoring, so that a few junk values cannot dominate a fit."""
    return inputs.clip(-_CLIP_AT, _CLIP_AT)


@compiled
def _scale(measures: Floats, centres: Floats, scales: Floats, regression: Floats, inputs: Floats) -> None:
    """Write the scaled measures to `inputs`, and impute the missing ones by Gauss-Seidel iteration."""
    width = len(centres)
    for row in range(len(measures)):
        any_missing = False
        for column in range(width):
            value = (measures[row, column] - centres[column]) / scales[column]
            if abs(value) > _LINEAR_UP_TO:
                value = np.sign(value) * _LINEAR_UP_TO * (1 + np.log(abs(value) / _LINEAR_UP_TO))
            elif np.isnan(value):
                value, any_missing = 0.0, True
            inputs[row, column] = value
        for _ in range(_IMPUTATION_SWEEPS if any_missing else 0):
            for column in range(width):
                if np.isnan(measures[row, column]):
                    estimate = np.float32(0)
                    for other in range(width):
                        estimate += regression[column, other] * inputs[row, other]
                    inputs[row, column] = estimate
