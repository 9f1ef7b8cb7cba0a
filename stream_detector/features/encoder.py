"""The stateless half of the features: observations to the model's inputs and surprises."""

from typing import NamedTuple

import numpy as np

from stream_detector.arrays import Array, Flags, Floats
from stream_detector.compiled import compiled
from stream_detector.features.index import ABSENT
from stream_detector.features.observed import Observed
from stream_detector.features.vocabulary import Vocabulary
from stream_detector.stored import Stored, Tensor

ONE_HOT = 2.0
"""The height of a common category's input: enough to stand out from the training noise."""
_LEARNED_UP_TO = 30
_LINEAR_UP_TO = 1e4
_IMPUTATION_SWEEPS = 4


class Encoded(NamedTuple):
    inputs: Floats
    """The scaled measures, then a column for each common value of each category."""
    surprises: Floats
    """The context's, then one per watched field: for its absence, or for a category's rarity."""
    unseen: Flags
    """A column per category."""

    def take(self, rows: Array) -> "Encoded":
        return Encoded._make(part[rows] for part in self)


class Encoder(Stored):
    centres: Tensor
    scales: Tensor
    regression: Tensor
    """Row `i` predicts measure `i` from the others. It fills gaps, so that a gap blames no other field."""
    vocabularies: list[Vocabulary]
    missing_shares: Tensor

    @property
    def width(self) -> int:
        """With no measure and no common value, one input that is always 0 leaves it all to the surprises."""
        return len(self.centres) + sum(len(vocabulary.common) for vocabulary in self.vocabularies) or 1

    def encode(self, observed: Observed, in_history: bool = False) -> Encoded:
        rows, from_context = observed.surprises.shape
        inputs = np.zeros((rows, self.width), np.float32)
        _scale(np.ascontiguousarray(observed.measures), self.centres, self.scales, self.regression, inputs)

        surprises = np.zeros((rows, from_context + len(self.missing_shares)), np.float32)
        surprises[:, :from_context] = observed.surprises
        if observed.missing.any():
            surprises[:, from_context:] = observed.missing * -np.log(self.missing_shares)

        unseen = np.empty(observed.categories.shape, np.bool_)
        start = len(self.centres)
        for position, vocabulary in enumerate(self.vocabularies):
            values = np.ascontiguousarray(observed.categories[:, position])
            ranks = vocabulary.find(values)
            unseen[:, position] = (ranks == ABSENT) & ~observed.missing[:, position]
            weights = observed.rarity_weights[:, position]
            surprises[:, from_context + position] += weights * vocabulary.surprises(values, ranks, in_history)
            if vocabulary.is_closed:  # to the network, a value that the entity knows is just a usual one
                ranks[((ranks == ABSENT) | (ranks >= len(vocabulary.common))) & (weights < 1)] = 0
            common = np.flatnonzero((ranks != ABSENT) & (ranks < len(vocabulary.common)))
            inputs[common, start + ranks[common]] = ONE_HOT
            start += len(vocabulary.common)
        return Encoded(inputs, surprises, unseen)

    def measures(self, inputs: Floats) -> Floats:
        """Inputs back in the measures' own units."""
        measures: Floats = inputs[:, : len(self.centres)] * self.scales + self.centres
        return measures


def clipped(inputs: Floats) -> Floats:
    """For all uses but scoring, so that a few junk values cannot swamp a fit, a code or a mean."""
    return inputs.clip(-_LEARNED_UP_TO, _LEARNED_UP_TO)


@compiled
def _scale(measures: Floats, centres: Floats, scales: Floats, regression: Floats, inputs: Floats) -> None:
    width = len(centres)
    for row in range(len(measures)):
        gaps = False
        for column in range(width):
            value = (measures[row, column] - centres[column]) / scales[column]
            if abs(value) > _LINEAR_UP_TO:  # still rising, but its square must fit 32 bits
                value = np.sign(value) * _LINEAR_UP_TO * (1 + np.log(abs(value) / _LINEAR_UP_TO))
            elif np.isnan(value):
                value, gaps = 0.0, True
            inputs[row, column] = value
        for _ in range(_IMPUTATION_SWEEPS if gaps else 0):
            for column in range(width):
                if np.isnan(measures[row, column]):
                    estimate = np.float32(0)
                    for other in range(width):
                        estimate += regression[column, other] * inputs[row, other]
                    inputs[row, column] = estimate
