"""The distribution of normal events' scores: measured on held-out rows, and extrapolated past them."""

import numpy as np

from stream_detector.arrays import Floats
from stream_detector.stored import Stored, Tensor


class Calibration(Stored):
    """A quantile function, stored as a table and interpolated."""

    rarities: Tensor
    """`-log(rate)` for each rate in the table."""
    log_scores: Tensor
    """The log of the score that each rate of normal events exceeds."""
    margins: Tensor
    """Added to `log_scores` for a threshold, to allow for the sampling error of a short history."""
    reach: float
    """The largest factor by which the rolling threshold may rise above history's."""
    rows: int
    """The number of held-out rows."""
    independent_rows: float
    """Their effective sample size, which is below `rows` if their scores are autocorrelated."""

    def quantile(self, rate: float) -> float:
        """The best estimate of the score that this share of normal events exceeds."""
        return self._at(rate, self.log_scores)

    def threshold(self, rate: float) -> float:
        """The quantile with its margin."""
        return self._at(rate, self.log_scores + self.margins)

    @property
    def supported_rate(self) -> float:
        """The lowest rate that history can measure: five independent rows lie above its threshold."""
        return min(5 / self.independent_rows, 1.0)

    def _at(self, rate: float, log_scores: Floats) -> float:
        return float(np.exp(np.interp(-np.log(rate), self.rarities, log_scores)))
