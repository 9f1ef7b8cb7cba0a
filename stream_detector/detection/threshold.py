"""The rolling calibrated threshold."""

import numpy as np

from stream_detector.arrays import Floats
from stream_detector.model.calibration import Calibration
from stream_detector.stored import Stored, Tensor

BLOCK = 1000
_BLOCKS_REMEMBERED = 7
_LANDMARK_SHARE = 0.02
_INCIDENT_SHARE = 0.1
_SLACK = 0.9
"""Sets history's landmark a little high, so that chance alone seldom moves the threshold."""


class ThresholdState(Stored):
    block: Tensor
    """The scores of the block being filled."""
    movements: list[float]
    """For each of the last blocks learned, its landmark over history's."""
    drift: float


class Threshold:
    """Starts where history says, and follows slow drift without following an attack.

    A fixed threshold floods under drift, and a rolling quantile goes blind once anomalies outnumber the alert
    rate. This one scales history's threshold by the movement of a landmark: the score that 2% of *unflagged*
    events exceed. That is near enough to the tail to follow its shape, and flagged events cannot move it. A
    block that is largely flagged is an incident and teaches nothing. The rise is bounded, so a creeping fault
    is flagged in the end. It never falls below history's, so a quiet spell causes no storm when it ends.
    """

    def __init__(self, calibration: Calibration, rate: float, saved: ThresholdState | None = None) -> None:
        self._base, self._reach = calibration.threshold(rate), calibration.reach
        self._share = max(_LANDMARK_SHARE, rate)
        self._landmark = calibration.threshold((rate + self._share * (1 - rate)) * _SLACK)
        self._median = calibration.quantile(0.5)
        self._incident_share = max(_INCIDENT_SHARE, 3 * rate)
        saved = saved or ThresholdState(block=np.empty(0), movements=[1.0] * _BLOCKS_REMEMBERED, drift=1.0)
        self._block, self._filled = np.resize(saved.block, BLOCK), len(saved.block)
        self._movements, self.drift = list(saved.movements), saved.drift

    @property
    def value(self) -> float:
        return self._base * min(max(self._movement, 1.0), self._reach)

    @property
    def at_limit(self) -> bool:
        return self._movement >= self._reach

    def follow(self, scores: Floats) -> Floats:
        """The threshold in force for each score, which depends only on the scores before it."""
        thresholds = np.empty(len(scores))
        start = 0
        while start < len(scores):
            part = scores[start : start + BLOCK - self._filled]
            thresholds[start : start + len(part)] = self.value
            self._block[self._filled : self._filled + len(part)] = part
            self._filled += len(part)
            start += len(part)
            if self._filled == BLOCK:
                self._learn(np.sort(self._block))
                self._filled = 0
        return thresholds

    def at_rest(self) -> ThresholdState:
        return ThresholdState(block=self._block[: self._filled], movements=self._movements, drift=self.drift)

    @property
    def _movement(self) -> float:
        return sorted(self._movements)[_BLOCKS_REMEMBERED // 2]

    def _learn(self, rising: Floats) -> None:
        self.drift = float(rising[BLOCK // 2]) / self._median
        unflagged = int(rising.searchsorted(self.value, side="right"))
        if BLOCK - unflagged <= self._incident_share * BLOCK:
            landmark = float(rising[int((unflagged - 1) * (1 - self._share))])
            self._movements = [*self._movements[1:], landmark / self._landmark]
