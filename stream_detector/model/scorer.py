"""One score from an event's errors and surprises, and each column's share of it."""

from typing import NamedTuple

import numpy as np

from stream_detector.arrays import Floats, Integers
from stream_detector.autoencoder.reconstruction import Autoencoder
from stream_detector.stored import Stored, Tensor


class QuantileMap(Stored):
    """Turns one kind of evidence into the overall error that was as rare among held-out rows."""

    evidence: Tensor
    errors: Tensor

    def apply(self, evidence: Floats) -> Floats:
        beyond = np.maximum(evidence / self.evidence[-1], 1)
        errors: Floats = np.interp(evidence, self.evidence, self.errors) * beyond
        return errors


class Views(NamedTuple):
    """What scoring found, with a row per event. Explaining a score reuses it."""

    error: Floats
    surprise: Floats
    """These two are on the scale of the score."""
    squares: Floats
    """The squared reconstruction error of each input."""

    @property
    def scores(self) -> Floats:
        return np.maximum(self.error, self.surprise)

    def take(self, rows: Integers) -> "Views":
        return Views._make(part[rows] for part in self)


class Scorer(Stored):
    """The score is the strongest of three views, so that none is diluted by the others.

    They are the overall reconstruction error, the worst single column, which a wide event's mean would hide,
    and the summed surprise. A score is linear in the deviation: twice as far out scores about twice as high.
    """

    autoencoder: Autoencoder
    worst: QuantileMap
    surprise: QuantileMap

    def score(self, inputs: Floats, surprises: Floats) -> Floats:
        return self.views(inputs, surprises).scores

    def shares(self, inputs: Floats, surprises: Floats, views: Views | None = None) -> Floats:
        """A column per input and then per surprise. Each row sums to 1."""
        error, surprise, squares = views or self.views(inputs, surprises)
        strongest, blame = np.maximum(error, surprise), self.autoencoder.blame(inputs, squares)
        shares = np.hstack(
            [
                _normalised(parts) * ((view / strongest) ** 4)[:, None]  # the weaker view explains little
                for view, parts in ((error, blame), (surprise, np.square(surprises)))
            ]
        )
        return _normalised(shares)

    def views(self, inputs: Floats, surprises: Floats) -> Views:
        overall, worst, squares = self.autoencoder.errors(inputs)
        error = np.maximum(overall, self.worst.apply(worst))
        return Views(error, self.surprise.apply(total(surprises)), squares)


def total(surprises: Floats) -> Floats:
    totals: Floats = np.einsum("ij->i", surprises)
    return totals


def _normalised(parts: Floats) -> Floats:
    shares: Floats = parts / parts.sum(axis=1, keepdims=True).clip(min=1e-30)
    return shares
