"""The only signal of `--kind records`: an event's numbers, passed to the autoencoder as they are."""

from typing import Self

from stream_detector.arrays import Array, Tensors
from stream_detector.signals.signal import Batch, Event, Finding, Output, Signal
from stream_detector.signals.training_set import TrainingSet
from stream_detector.signals.wording import distinct_texts


class Numbers(Signal):
    fields: list[str]

    @classmethod
    def fit(cls, history: TrainingSet) -> Self:
        return cls(fields=history.numbers)

    @property
    def measure_fields(self) -> list[str]:
        return self.fields

    def update(self, batch: Batch, state: Tensors, output: Output) -> None:
        output.measures[:] = batch.values.numbers

    def explain(self, column: int, event: Event, notes: Array, expected: float | None) -> Finding:
        assert expected is not None
        field = self.fields[column]
        shown, fitting = distinct_texts(event[field], expected)
        return Finding(event[field], expected, f"{field} {shown}, expected {fitting}")
