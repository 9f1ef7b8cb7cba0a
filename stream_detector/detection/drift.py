"""Compare recent events with history, field by field. For metrics only: no score depends on it."""

import numpy as np

from stream_detector.arrays import Flags, Floats
from stream_detector.detection.health import FieldHealth
from stream_detector.features.encoder import Encoded
from stream_detector.model.model import Baseline, Model

_MOST_FIELDS = 50
_FIELD_WINDOW = 2000
"""The time constant, in events, of the fields' moving averages."""
_SAMPLED = 1001
"""Fewer rows than this are read from each batch."""
_LEAST_DEVIATION = 0.1
"""A floor under history's standard deviation, which drift is divided by."""


class MovingAverage:
    """An exponentially weighted mean: an event `n` events ago weighs `exp(-n / window)`.

    It starts as if `prior_weight` events had had the mean `prior`.
    """

    def __init__(self, prior: Floats, prior_weight: float, window: float) -> None:
        self.mean, self._weight, self._window = prior.astype(np.float64), prior_weight, window

    def add(self, mean: Floats, events: int) -> None:
        self._weight = self._weight * np.exp(-events / self._window) + events
        self.mean += (mean - self.mean) * (events / self._weight)


class Drift:
    def __init__(self, model: Model, rate: float) -> None:
        self._model = model
        baseline, encoder = model.baseline, model.encoder
        self._usual_unseen = np.array([vocabulary.unseen_share for vocabulary in encoder.vocabularies])
        self._moments = MovingAverage(_moments(baseline), 200, _FIELD_WINDOW)
        self._missing = MovingAverage(encoder.missing_shares, 20, _FIELD_WINDOW)
        self._unseen = MovingAverage(self._usual_unseen, 20, _FIELD_WINDOW)
        self._flagged = MovingAverage(np.array(rate), 1 / rate, 30 / rate)

    @property
    def alert_rate(self) -> float:
        return float(self._flagged.mean)

    def add(self, encoded: Encoded, missing: Flags, flagged: Flags) -> None:
        events = len(flagged)
        sample = slice(-_FIELD_WINDOW, None, min(events, _FIELD_WINDOW) // _SAMPLED + 1)
        self._moments.add(_moments(Baseline.of(encoded.inputs[sample])), events)
        self._missing.add(missing[sample].mean(axis=0), events)
        self._unseen.add(encoded.unseen[sample].mean(axis=0), events)
        self._flagged.add(np.array(np.count_nonzero(flagged) / events), events)

    def fields(self) -> list[FieldHealth]:
        """Worst first. A drift of one standard deviation ranks with a tenth of the values missing."""
        model, columns = self._model, self._model.columns
        means, squares = self._moments.mean
        deviations = np.sqrt((squares - means**2).clip(min=0))
        moved = np.maximum(abs(means - model.baseline.means), abs(deviations - model.baseline.deviations))
        by_column = np.zeros((1, len(columns.names)))
        by_column[0, : len(moved)] = moved / model.baseline.deviations.clip(min=_LEAST_DEVIATION)
        drift = columns.per_field(by_column, np.maximum)[0].tolist()
        missing = _excess(model.observer.watched, self._missing.mean - model.encoder.missing_shares)
        unseen = _excess(model.observer.categories, self._unseen.mean - self._usual_unseen)
        fields = [
            FieldHealth(field, its_drift, missing.get(field, 0.0), unseen.get(field, 0.0))
            for field, its_drift in zip(columns.fields, drift, strict=True)
        ]
        fields.sort(key=lambda field: max(field.drift / 10, field.missing, field.unseen), reverse=True)
        return fields[:_MOST_FIELDS]


def _moments(inputs: Baseline) -> Floats:
    """The mean and the mean square. Unlike a standard deviation, these can be averaged over batches."""
    return np.stack([inputs.means, inputs.means**2 + inputs.deviations**2])


def _excess(fields: list[str], shares: Floats) -> dict[str, float]:
    return dict(zip(fields, shares.clip(min=0).tolist(), strict=True))
