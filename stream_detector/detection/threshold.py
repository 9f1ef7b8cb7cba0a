"""The rolling calibrated threshold."""

import numpy as np

from stream_detector.arrays import Floats
from stream_detector.model.calibration import Calibration
from stream_detector.stored import Stored, Tensor

_BLOCK_SIZE = 1000
_BLOCKS_REMEMBERED = 7
_TRACKED_SHARE = 0.02
"""The tracked quantile is the score that this share of unflagged events exceeds."""
_INCIDENT_SHARE = 0.1
"""A block with more than this share flagged is taken for an incident."""
_SLACK = 0.9
"""History's quantile is taken at this multiple of the rate, so that chance seldom raises the threshold."""


class ThresholdState(Stored):
    block: Tensor
    """The scores of the block being filled."""
    movements: list[float]
    """For each of the last blocks that were not incidents: its tracked quantile divided by history's."""
    drift: float
    """The last block's median score divided by history's. For metrics only."""


class Threshold:
    """Starts at history's threshold, and follows slow drift without following an attack.

        threshold = history's threshold * clip(median of the last blocks' ratios, 1, calibration.reach)

    A block's ratio is the 98th percentile of its *unflagged* scores, divided by the same in history. A fixed
    threshold floods under drift, and a plain rolling quantile goes blind once anomalies outnumber the alert
    rate. This percentile is near enough to the tail to move with it, and flagged events cannot raise it.

    The upper bound means that a creeping fault is flagged in the end. The lower bound means that no flood of
    alerts follows a quiet spell.
    """

    def __init__(self, calibration: Calibration, rate: float, saved: ThresholdState | None = None) -> None:
        self._base, self._largest_rise = calibration.threshold(rate), calibration.reach
        self._tracked_share = max(_TRACKED_SHARE, rate)
        # That share of the unflagged events, and all the flagged ones, lie above the tracked quantile.
        self._quantile_in_history = calibration.threshold((rate + self._tracked_share * (1 - rate)) * _SLACK)
        self._median_in_history = calibration.quantile(0.5)
        self._incident_share = max(_INCIDENT_SHARE, 3 * rate)
        saved = saved or ThresholdState(block=np.empty(0), movements=[1.0] * _BLOCKS_REMEMBERED, drift=1.0)
        self._block, self._filled = np.resize(saved.block, _BLOCK_SIZE), len(saved.block)
        self._ratios, self.drift = list(saved.movements), saved.drift

    @property
    def value(self) -> float:
        return self._base * min(max(self._median_ratio, 1.0), self._largest_rise)

    @property
    def at_limit(self) -> bool:
        return self._median_ratio >= self._largest_rise > 1

    def follow(self, scores: Floats) -> Floats:
        """The threshold in force for each score, which depends only on the scores before it."""
        thresholds = np.empty(len(scores))
        start = 0
        while start < len(scores):
            part = scores[start : start + _BLOCK_SIZE - self._filled]
            thresholds[start : start + len(part)] = self.value
            self._block[self._filled : self._filled + len(part)] = part
            self._filled += len(part)
            start += len(part)
            if self._filled == _BLOCK_SIZE:
                self._finish_block(np.sort(self._block))
                self._filled = 0
        return thresholds

    def snapshot(self) -> ThresholdState:
        return ThresholdState(block=self._block[: self._filled], movements=self._ratios, drift=self.drift)

    @property
    def _median_ratio(self) -> float:
        return sorted(self._ratios)[_BLOCKS_REMEMBERED // 2]

    def _finish_block(self, sorted_scores: Floats) -> None:
        self.drift = float(sorted_scores[_BLOCK_SIZE // 2]) / self._median_in_history
        unflagged = int(sorted_scores.searchsorted(self.value, side="right"))
        if _BLOCK_SIZE - unflagged <= self._incident_share * _BLOCK_SIZE:
            quantile = float(sorted_scores[int((unflagged - 1) * (1 - self._tracked_share))])
            self._ratios = [*self._ratios[1:], quantile / self._quantile_in_history]
