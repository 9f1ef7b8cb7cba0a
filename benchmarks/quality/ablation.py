"""Each signal off in turn, to see whether it earns its place."""

import polars as pl

from stream_detector.arrays import Tensors
from stream_detector.features.observed import Observed
from stream_detector.model.model import Model
from stream_detector.signals.observer import Observer, Partitions


def ablations(model: Model) -> dict[str, Model]:
    """By the name of the signal that is off. One that only feeds the autoencoder cannot be switched off."""
    signals = model.observer.signals
    return {name: without(model, name) for name, signal in signals.items() if signal.surprise_fields}


def without(model: Model, name: str) -> Model:
    """Zeroes the signal's surprises once all have run. State, measures and calibration stay as they are."""
    owners = [owner for owner, signal in model.observer.signals.items() for _ in signal.surprise_fields]

    class Ablated(Observer):
        def observe(
            self, columns: pl.DataFrame, partitions: Partitions, accept_after: float
        ) -> tuple[Observed, Tensors]:
            observed, notes = super().observe(columns, partitions, accept_after)
            observed.surprises[:, [owner == name for owner in owners]] = 0
            return observed, notes

    return model.model_copy(update={"observer": Ablated.model_construct(**vars(model.observer))})
