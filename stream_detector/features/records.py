"""`--kind records`: each event stands alone."""

from typing import Literal

import numpy as np

from stream_detector.arrays import Floats, Integers, Tensors
from stream_detector.features.context import Context, Derived, Event, Finding, spoken
from stream_detector.features.values import Values


class Records(Context):
    kind: Literal["records"] = "records"
    numbers: list[str]

    @property
    def measure_fields(self) -> list[str]:
        return self.numbers

    def derive(self, values: Values, slots: Integers, state: Tensors) -> Derived:
        nothing = np.empty((len(slots), 0), np.float32)
        return Derived(values.numbers, nothing, nothing)

    def explain_measure(self, column: int, event: Event, notes: Floats, expected: float) -> Finding:
        field = self.numbers[column]
        return Finding(event[field], expected, f"{field} {spoken(event[field])}, expected {spoken(expected)}")
