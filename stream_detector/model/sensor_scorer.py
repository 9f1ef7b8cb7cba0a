"""The score and the thresholds of `--kind sensors`, whose signals are calibrated by each series' own past."""

import numpy as np

from stream_detector.arrays import Floats
from stream_detector.autoencoder.reconstruction import Autoencoder
from stream_detector.model.calibration import Calibration
from stream_detector.model.scorer import ScoreParts
from stream_detector.settings.detection import DEFAULT_ALERT_RATE
from stream_detector.signals.observer import Observer
from stream_detector.signals.sensors.readings import ALERT
from stream_detector.stored import Stored, Tensor

_LEAST_SCORE = 0.01
_FEWEST_ABOVE = 3
"""A quantile with fewer scores above it tends to be too low."""


class SensorScorer(Stored):
    """The score is the largest surprise. A sum would let many ordinary channels add up to an alert.

    Past the default threshold, the excess is multiplied by the square of the number of fields that are past
    it. That flags nothing more, but ranks a fault of a whole device above one odd channel.
    """

    autoencoder: Autoencoder
    """For codes and reports. Its error reaches the score through the `Reconstruction` signal."""
    counted: Tensor
    """Whether each surprise counts. A missing number does not, since `Dead` judges how long it is missing."""
    fields: Tensor
    """A number for the field of each surprise."""

    @classmethod
    def of(cls, autoencoder: Autoencoder, observer: Observer) -> "SensorScorer":
        own = [field for signal in observer.signals.values() for field in signal.surprise_fields]
        counted = [True] * len(own) + [field not in observer.numbers for field in observer.watched]
        fields = np.unique(own + observer.watched, return_inverse=True)[1]
        return cls(autoencoder=autoencoder, counted=np.array(counted), fields=fields)

    def score(self, inputs: Floats, surprises: Floats) -> Floats:
        scores: Floats = surprises.max(axis=1, where=self.counted, initial=_LEAST_SCORE).astype(np.float64)
        if len(high := np.flatnonzero(scores > ALERT)):
            rows, columns = np.nonzero((surprises[high] > ALERT) & self.counted)
            affected = np.zeros((len(high), self.fields.max() + 1), np.bool_)
            affected[rows, self.fields[columns]] = True
            scores[high] = ALERT + (scores[high] - ALERT) * affected.sum(axis=1) ** 2
        return scores

    def shares(self, inputs: Floats, surprises: Floats, parts: ScoreParts | None = None) -> Floats:
        """In proportion to `log(1 + (surprise / 10) ** 8)`, so that a smaller fault is a reason too."""
        weights = np.log1p((surprises.astype(np.float64) / ALERT) ** 8) * self.counted + 1e-300
        return np.hstack([np.zeros(inputs.shape), weights / weights.sum(axis=1, keepdims=True)])

    def parts(self, inputs: Floats, surprises: Floats) -> ScoreParts:
        return ScoreParts(np.zeros(len(inputs)), self.score(inputs, surprises), inputs[:, :0])


def sensor_calibration(scores: Floats | None, rows: int) -> Calibration:
    """The threshold is 10 at the default rate, which is each series' own limit.

    It rises by 5 for each tenth of that rate. Higher rates can be measured, so there it is the quantile of
    history's `scores`, but no lower than a sixth for each factor of ten. With too few scores, it moves
    towards a cautious guess.
    """
    decades = np.arange(-2.9, 4.05, 0.1)
    rates = DEFAULT_ALERT_RATE / 10**decades
    measured = guess = ALERT * 2**decades
    if scores is not None and len(scores):
        quantiles, trust = np.quantile(scores, 1 - rates), (len(scores) * rates / _FEWEST_ABOVE).clip(max=1)
        measured = np.maximum.accumulate(np.maximum(quantiles, trust * quantiles + (1 - trust) * guess))
    least = ALERT * np.where(decades > 0, 1 + decades / 2, 10 ** (0.8 * decades))
    thresholds = np.maximum(least, np.minimum(measured, ALERT * (1 + decades / 20)))
    return Calibration(
        rarities=-np.log(rates),
        log_scores=np.log(thresholds.clip(min=_LEAST_SCORE)),
        margins=np.zeros(len(rates)),
        reach=1.0,  # each series follows its own drift
        rows=rows,
        independent_rows=np.inf,  # no rate is extrapolated from them
    )
