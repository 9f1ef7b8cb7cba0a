"""How serious a flagged event is."""

from stream_detector.detection.alert import Severity
from stream_detector.model.calibration import Calibration


class Grading:
    """Grades a score by how far it is over the threshold, and by how rare it is among normal events.

    A warning is at least 1.25 times the threshold, and 10 times rarer than the alert rate. Critical is at
    least twice the threshold, and 100 times rarer. Rarity is required too because heavy-tailed data often
    reaches twice the threshold when nothing is wrong.
    """

    def __init__(self, calibration: Calibration, rate: float) -> None:
        threshold = calibration.threshold(rate)
        self._warning = max(1.25, calibration.quantile(rate / 10) / threshold)
        self._critical = max(2.0, calibration.quantile(rate / 100) / threshold)

    def grade(self, score_over_threshold: float) -> Severity:
        if score_over_threshold >= self._critical:
            return "critical"
        return "warning" if score_over_threshold >= self._warning else "info"
