"""What the signals that judge each reading by its series' peaks have in common."""

from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from stream_detector.arrays import Array, Flags, Floats, Tensors
from stream_detector.features.entities import Entities
from stream_detector.signals.sensors.peaks import AVERAGE, COMPARISON, PEAKS, RANK, compare_with_peaks
from stream_detector.signals.sensors.readings import ALERT, Layout, Readings, readings_of
from stream_detector.signals.signal import Batch, Event, Finding, Output, Signal
from stream_detector.signals.training_set import TrainingSet
from stream_detector.signals.wording import distinct_texts, number_text
from stream_detector.stored import Tensor

NO_RECOVERIES = np.zeros(0, np.bool_)
_AS_BYTES = np.dtype((np.void, COMPARISON.itemsize))
"""numpy copies records several times faster as bytes than field by field."""
_TYPICAL_DEVICES = 1000
_MEASURABLE = 1e5
"""In peaks. A larger miss has too few digits left to give back the expected value."""


class View(NamedTuple):
    """One series of values that a signal derives from the readings, and how it is judged."""

    text: str
    """The reason. It may use `{name}`, `{observed}` and `{expected}`."""
    weight: float = 1.0
    """Of its ratio to the limit. Under 1 where the view is often far out on normal data."""
    gain: float = 1.0
    """Under 1, the values' exponential moving average is judged, with this gain."""
    is_step: bool = False
    """It shows only the moment of a change, so it can tell a new fault amid an old one."""
    is_size: bool = False
    """The values are sizes of deviations, and not readings."""


class SeriesSignal(Signal):
    """Its surprises have a column for each view of each number field, view by view."""

    NOTES = COMPARISON
    VIEWS: ClassVar[dict[str, View]] = {}

    layout: Layout
    series: str
    """The layout's checksum."""
    typical_peaks: dict[str, Tensor] = {}
    """For each view, the median peak of each series over history's devices. A new device starts with
    these."""

    @classmethod
    def fit(cls, history: TrainingSet) -> Self | None:
        return cls.with_layout(history.fitted(Readings).layout)

    @classmethod
    def with_layout(cls, layout: Layout, **learned: Any) -> Self:
        return cls(layout=layout, series=layout.checksum, **learned)

    @property
    def surprise_fields(self) -> list[str]:
        return self.layout.fields * len(self.VIEWS)

    @property
    def views(self) -> list[View]:
        """The view of each surprise."""
        return [view for view in self.VIEWS.values() for _ in self.layout.fields]

    def is_vague(self, column: int) -> bool:
        return bool(self.VIEWS) and self.views[column].is_size

    @property
    def state(self) -> Tensors:
        size = self.layout.size
        averages = {
            f"{name}_average": np.zeros(size, AVERAGE) for name, view in self.VIEWS.items() if view.gain < 1
        }
        peaks = {name: np.zeros(size, PEAKS) for name in self.VIEWS}
        for name, typical in self.typical_peaks.items():
            peaks[name]["peaks"] = typical[:, None]
        return peaks | averages

    def after_history(self, entities: Entities) -> Self:
        typical = {}
        for name in self.VIEWS:
            peaks = entities.array(self.state_keys[name], self.state[name])["peaks"][
                :_TYPICAL_DEVICES, :, RANK - 1
            ]
            typical[name] = np.array(
                [np.median(its[its > 0]) if its.any() else 0 for its in peaks.T], np.float32
            )
        return self.model_copy(update={"typical_peaks": typical})

    def judge(
        self,
        name: str,
        values: Floats,
        batch: Batch,
        state: Tensors,
        output: Output,
        recoveries: Flags = NO_RECOVERIES,
        followed: Floats | None = None,
    ) -> Array:
        """Fill in the output of one view, from a value for each reading. Returns the flat comparisons.

        `followed` is added to each miss, so that a reason gives what was expected before the fault began.
        """
        view, width = self.VIEWS[name], len(self.layout.fields)
        averages = state.get(f"{name}_average", np.zeros(0, AVERAGE))
        readings, comparisons, ratios = (
            readings_of(batch),
            np.zeros(len(values), COMPARISON),
            np.zeros(len(values), np.float32),
        )
        compare_with_peaks(
            np.ascontiguousarray(values, np.float64),
            readings,
            state[name].reshape(-1),
            averages.reshape(-1),
            view.gain,
            np.ascontiguousarray(recoveries),
            batch.accept_after,
            comparisons,
            ratios,
        )
        if followed is not None:
            comparisons["miss"] += followed
        start = list(self.VIEWS).index(name) * width
        output.surprises[:, start : start + width] = (np.float32(ALERT * view.weight) * ratios).reshape(
            len(batch.slots), width
        )
        notes = output.notes.view(_AS_BYTES)
        notes[:, start : start + width] = comparisons.view(_AS_BYTES).reshape(len(batch.slots), width)
        return comparisons

    def name(self, column: int, event: Event) -> str:
        channel = event[self.layout.channel] if self.layout.channel else None
        return self.layout.name(column % len(self.layout.fields), channel)

    def explain(self, column: int, event: Event, notes: Array, expected: float | None) -> Finding:
        width, name = len(self.layout.fields), self.name(column, event)
        view, reading = list(self.VIEWS.values())[column // width], event[self.layout.fields[column % width]]
        miss, deviation, peak, unit = (float(notes[part]) for part in ("miss", "deviation", "peak", "unit"))
        if view.is_size:
            noisier = "noisier" if deviation > 0 else "quieter"
            return Finding(
                reading, None, view.text.format(name=name, observed=number_text(reading), noisier=noisier)
            )
        if abs(miss) > _MEASURABLE * peak:
            return Finding(reading, None, f"{name} {number_text(reading)}, far beyond its range")
        expected = reading - miss * unit
        observed = expected + deviation * unit if view.gain < 1 else reading
        shown, usual = distinct_texts(observed, expected)
        return Finding(observed, expected, view.text.format(name=name, observed=shown, expected=usual))
