"""How serious a flagged event is."""

from stream_detector.detection.alert import Severity
from stream_detector.model.calibration import Calibration


class Grading:
    """A warning is at least 1.25 times the threshold and 10 times as rare; critical is 2 and 100 times.

    The multiple alone would page for the ordinary extremes of heavy-tailed data.
    """

    def __init__(self, calibration: Calibration, rate: float) -> None:
        threshold = calibration.threshold(rate)
        self._warning = max(1.25, calibration.quantile(rate / 10) / threshold)
        self._critical = max(2.0, calibration.quantile(rate / 100) / threshold)

    def grade(self, score_over_threshold: float) -> Severity:
        if score_over_threshold >= self._critical:
            return "critical"
        return "warning" if score_over_threshold >= self._warning else "info"
