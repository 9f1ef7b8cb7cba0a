"""How high normal events score: the held-out rows' distribution, continued past its end."""

import numpy as np

from stream_detector.arrays import Floats
from stream_detector.stored import Stored, Tensor


class Calibration(Stored):
    """A curve from rarity, which is minus the log of an alert rate, to the log of a score."""

    rarities: Tensor
    log_scores: Tensor
    margins: Tensor
    """Added to `log_scores` for a threshold, to allow for the luck of a short history."""
    reach: float
    """The factor by which the rolling threshold may rise."""
    rows: int
    independent_rows: float
    """Fewer than `rows` where neighbouring rows score alike."""

    def quantile(self, rate: float) -> float:
        """The best estimate of the score that this share of normal events exceeds."""
        return self._at(rate, self.log_scores)

    def threshold(self, rate: float) -> float:
        return self._at(rate, self.log_scores + self.margins)

    @property
    def supported_rate(self) -> float:
        """The lowest rate that history can measure rather than extrapolate: five rows' worth."""
        return min(5 / self.independent_rows, 1.0)

    def _at(self, rate: float, log_scores: Floats) -> float:
        return float(np.exp(np.interp(-np.log(rate), self.rarities, log_scores)))
