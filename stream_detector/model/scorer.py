"""Combine an event's reconstruction errors and surprises into one score.

A surprise is `-log p`, where `p` is the probability of something at least as unusual.
"""

from typing import NamedTuple

import numpy as np

from stream_detector.arrays import Floats, Integers
from stream_detector.autoencoder.reconstruction import Autoencoder
from stream_detector.stored import Stored, Tensor


class QuantileMap(Stored):
    """Quantile mapping: converts a statistic to the overall error that was equally rare in held-out rows."""

    evidence: Tensor
    """Quantiles of the statistic, in ascending order."""
    errors: Tensor
    """The matching quantiles of the overall error."""

    def apply(self, evidence: Floats) -> Floats:
        """Interpolates between the quantiles, and grows in proportion past the last one."""
        beyond = np.maximum(evidence / self.evidence[-1], 1)
        errors: Floats = np.interp(evidence, self.evidence, self.errors) * beyond
        return errors


class ScoreParts(NamedTuple):
    """What a score is made of, with a row per event. The score is the larger of `error` and `surprise`."""

    error: Floats
    surprise: Floats
    squared_errors: Floats
    """The squared reconstruction error of each input."""

    @property
    def scores(self) -> Floats:
        return np.maximum(self.error, self.surprise)

    def take(self, rows: Integers) -> "ScoreParts":
        return ScoreParts._make(part[rows] for part in self)


class Scorer(Stored):
    """The score is the largest of three statistics, since an average would dilute each with the others.

    They are the overall reconstruction error, the error of the worst input (which the mean over a wide event
    would hide), and the sum of the surprises. The last two are mapped to the scale of the first. The score is
    linear in the deviation: twice as far out scores about twice as high.
    """

    autoencoder: Autoencoder
    worst: QuantileMap
    surprise: QuantileMap

    def score(self, inputs: Floats, surprises: Floats) -> Floats:
        return self.parts(inputs, surprises).scores

    def shares(self, inputs: Floats, surprises: Floats, parts: ScoreParts | None = None) -> Floats:
        """Each column's share of the score: a column per input, then one per surprise. Each row sums to 1.

        The inputs together weigh `(error / score) ** 4` and the surprises `(surprise / score) ** 4`. The high
        power leaves little to whichever did not decide the score.
        """
        error, surprise, squared_errors = parts or self.parts(inputs, surprises)
        score, blame = np.maximum(error, surprise), self.autoencoder.blame(inputs, squared_errors)
        of_inputs = _normalised(blame) * ((error / score) ** 4)[:, None]
        of_surprises = _normalised(np.square(surprises)) * ((surprise / score) ** 4)[:, None]
        return _normalised(np.hstack([of_inputs, of_surprises]))

    def parts(self, inputs: Floats, surprises: Floats) -> ScoreParts:
        overall, worst, squared_errors = self.autoencoder.errors(inputs)
        error = np.maximum(overall, self.worst.apply(worst))
        return ScoreParts(error, self.surprise.apply(total_surprise(surprises)), squared_errors)


def total_surprise(surprises: Floats) -> Floats:
    totals: Floats = np.einsum("ij->i", surprises)  # faster than `sum` on short rows
    return totals


def _normalised(weights: Floats) -> Floats:
    shares: Floats = weights / weights.sum(axis=1, keepdims=True).clip(min=1e-30)
    return shares
