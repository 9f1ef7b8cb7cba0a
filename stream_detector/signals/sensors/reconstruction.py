"""An event's readings and categories together, against the combinations that history showed."""

import zlib
from typing import Self

import numpy as np

from stream_detector.arrays import Array, Tensors
from stream_detector.autoencoder.reconstruction import Autoencoder
from stream_detector.features.encoder import Encoder
from stream_detector.signals.sensors.peaks import AVERAGE, COMPARISON, PEAKS, compare_with_peaks
from stream_detector.signals.sensors.readings import ALERT, Readings
from stream_detector.signals.sensors.scaling import Scaling
from stream_detector.signals.sensors.series_signal import NO_RECOVERIES
from stream_detector.signals.signal import Batch, Event, Finding, Output, Signal
from stream_detector.signals.training_set import TrainingSet
from stream_detector.signals.wording import distinct_texts

_WEIGHT = 0.4
_LEAST_ERROR = 1.0
"""About the error of a typical event in history. It stands in for a series' resolution."""


class Reconstruction(Signal):
    """The autoencoder's reconstruction error, compared with the device's own past peaks of it.

    It sees relations that are not linear, a level between a machine's modes, and a reading that does not go
    with a category. Inputs are cut off at history's range, since the other signals judge what lies beyond.
    """

    NOTES = np.dtype([("miss", "f4"), ("accepted", "?")], align=True)

    fields: list[str]
    fitted: str
    """A checksum of the autoencoder, since the peaks hold only for it."""
    encoder: Encoder
    autoencoder: Autoencoder

    @classmethod
    def fit(cls, history: TrainingSet) -> Self | None:
        if history.roles.channel or not history.numbers:  # an event then has no numbers that belong together
            return None
        encoder, autoencoder = history.networks.fit_events(history.only(Readings, Scaling))
        fitted = f"{history.fitted(Scaling).checksum}{zlib.crc32(autoencoder.whiteners[0].tobytes()):08x}"
        return cls(fields=history.numbers, fitted=fitted, encoder=encoder, autoencoder=autoencoder)

    @property
    def surprise_fields(self) -> list[str]:
        return self.fields

    @property
    def state(self) -> Tensors:
        return {"error": np.zeros((), PEAKS)}

    def update(self, batch: Batch, state: Tensors, output: Output) -> None:
        rows, width, prototypes = len(batch.slots), len(self.fields), self.autoencoder.prototypes
        readings = batch.outputs[Readings].notes
        as_usual = np.zeros_like(batch.rarity_weights)  # a rare category is `Novelty`'s to report
        inputs = self.encoder.inputs(
            batch.outputs[Scaling].measures, self.encoder.ranks(batch.values.categories), as_usual
        )
        inputs = inputs.clip(prototypes.min(axis=0), prototypes.max(axis=0))
        # Computed in 64 bits and kept in 32, which drops the rounding that varies with the batch.
        errors, _, squares = self.autoencoder.errors(inputs.astype(np.float64))

        events = readings[np.arange(rows), readings["arrived"].argmax(axis=1)]
        events["cell"], events["resolution"] = batch.slots, _LEAST_ERROR
        values = np.where(events["arrived"], errors.astype(np.float64), np.nan)
        comparisons, ratios = np.zeros(rows, COMPARISON), np.zeros(rows, np.float32)
        no_average = np.zeros(0, AVERAGE), 1.0, NO_RECOVERIES
        compare_with_peaks(
            values,
            events,
            state["error"],
            *no_average,
            batch.accept_after,
            comparisons,
            ratios,
        )
        output.notes["accepted"] = comparisons["accepted"][:, None]

        if len(odd := np.flatnonzero(comparisons["deviation"] > comparisons["peak"] / 2)):
            misses = (inputs[odd] - self.autoencoder.codebook.robust_nearest(inputs[odd]))[:, :width]
            blame = np.sqrt(squares[odd, :width].astype(np.float32)) * abs(misses) * readings["arrived"][odd]
            output.surprises[odd, blame.argmax(axis=1)] = ALERT * _WEIGHT * ratios[odd]
            units = (
                self.encoder.scales
                * batch.derived["scales"].reshape(rows, width)[odd]
                * readings["unit"][odd]
            )
            output.notes["miss"][odd] = misses * units

    def explain(self, column: int, event: Event, notes: Array, expected: float | None) -> Finding:
        field = self.fields[column]
        observed, expected = event[field], event[field] - float(notes["miss"])
        return Finding(
            observed,
            expected,
            "{} {}, expected {} for such an event".format(field, *distinct_texts(observed, expected)),
        )
