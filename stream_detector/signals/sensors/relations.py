"""A reading against what the device's other channels imply."""

import zlib
from typing import Self

import numpy as np

from stream_detector.arrays import Array, Floats, Integers, Tensors
from stream_detector.compiled import compiled
from stream_detector.signals.sensors.level import Shift
from stream_detector.signals.sensors.readings import ALERT, Layout, Readings, readings_of
from stream_detector.signals.sensors.scaling import Scaling
from stream_detector.signals.sensors.series_signal import SeriesSignal, View
from stream_detector.signals.sensors.step import FORECAST, Step, forecast, in_excursion
from stream_detector.signals.signal import Batch, Output
from stream_detector.signals.training_set import TrainingSet
from stream_detector.stored import Tensor

PARTNERS = 8
_PARTNER = np.dtype([("z_score", "f4"), ("blame", "f4"), ("event", "u2")])
"""What the other series need to know of a series' latest reading. `event` counts the device's events."""
_COUNTED_EVENTS = 65_535
"""The count then starts again from 1, since 0 marks a series that has had no reading."""
_RIDGE = 0.01
_LEAST_GAIN = 0.01
"""A further partner must explain this share of the variance that is left."""
_MOST_ROWS, _CLIP = 20_000, 6.0
_BYSTANDER = 0.3 * ALERT
"""The most surprise that is left to a series which only disagrees with a faulty partner."""


class Relations(SeriesSignal):
    """Each series is predicted by ridge regression on up to eight others, chosen by forward selection.

    It uses the device's latest readings, so it also works with one reading to an event. Its weakness is that
    relations are linear here; `Reconstruction` sees the others.
    """

    VIEWS = {
        "relation_step": View(
            "{name} {observed}, expected {expected} from the other channels", 1.2, is_step=True
        ),
        "relation_shift": View(
            "{name} has averaged {observed} lately, expected {expected} from the other channels", 0.8, 0.06
        ),
        "relation_noise": View(
            "{name} {observed}, and follows the other channels less than usual", 0.7, 0.1, is_size=True
        ),
    }

    fitted: str
    """A checksum of the weights and the scaling, since the peaks hold only for these."""
    partners: Tensor
    weights: Tensor
    """A row per series. Unused places have no weight."""
    lifetimes: Tensor
    """For how many of the device's events each series' reading stays current."""

    @classmethod
    def fit(cls, history: TrainingSet) -> Self | None:
        layout, batch = history.fitted(Readings).layout, history.replayed(*history.only(Readings, Scaling))
        table, lifetimes = _latest_z_scores(batch, layout)
        products = (table.T @ table).astype(np.float64) / max(len(table), 1)
        partners, weights = np.zeros((layout.size, PARTNERS), np.int32), np.zeros((layout.size, PARTNERS))
        for series in range(layout.size):
            chosen, its_weights = _choose_partners(products, series)
            partners[series, : len(chosen)], weights[series, : len(chosen)] = chosen, its_weights
        return cls.with_weights(history.fitted(Scaling), partners, weights, lifetimes)

    @classmethod
    def with_weights(
        cls, scaling: Scaling, partners: Integers, weights: Floats, lifetimes: Floats
    ) -> Self | None:
        if not weights.any():
            return None
        fitted = f"{scaling.checksum}{zlib.crc32(weights.tobytes()):08x}"
        return cls.with_layout(
            scaling.layout, fitted=fitted, partners=partners, weights=weights, lifetimes=lifetimes
        )

    @property
    def state(self) -> Tensors:
        size = self.layout.size
        own = {"forecasts": np.zeros(size, FORECAST), "partners": np.zeros(size, _PARTNER)}
        return super().state | own | {"events": np.zeros((), np.uint16)}

    def update(self, batch: Batch, state: Tensors, output: Output) -> None:
        by_event, readings = batch.outputs[Readings].notes, readings_of(batch)
        residuals, model = np.full(by_event.shape, np.nan), (self.partners, self.weights, self.lifetimes)
        _residuals(
            by_event,
            batch.outputs[Scaling].measures,
            batch.slots,
            *model,
            state["partners"],
            state["events"],
            residuals,
        )
        values = residuals.reshape(-1) * batch.derived["scales"]

        shift = self.judge("relation_shift", values, batch, state, output)
        steps = forecast(values, shift["in_excursion"] | in_excursion(batch), readings, state["forecasts"])
        self.judge("relation_step", steps.errors, batch, state, output, followed=steps.followed)
        sizes = np.minimum(abs(shift["miss"]), steps.largest + shift["peak"])
        self.judge("relation_noise", sizes, batch, state, output, recoveries=shift["recovered"])

        own_past = [batch.outputs[signal].surprises[:, : by_event.shape[1]] for signal in (Shift, Step)]
        _spare_bystanders(
            by_event,
            batch.slots,
            self.partners,
            self.weights,
            np.maximum(*own_past),
            state["partners"],
            output.surprises,
        )


def _latest_z_scores(batch: Batch, layout: Layout) -> tuple[Floats, Floats]:
    """For some events, the latest z-score of each series of the device, or 0. Also each series' lifetime."""
    series, z_scores = batch.outputs[Readings].notes["series"], batch.outputs[Scaling].measures
    rows, width = np.arange(len(series))[:: len(series) // _MOST_ROWS + 1], len(layout.fields)
    table, lifetimes = np.zeros((len(rows), layout.size), np.float32), np.ones(layout.size)
    for at in range(layout.size):
        own = np.flatnonzero((series[:, at % width] == at) & ~np.isnan(z_scores[:, at % width]))
        if len(own) > 1:
            lifetimes[at] = np.quantile(np.diff(own), 0.9, method="higher")
            latest = own[(own.searchsorted(rows, "right") - 1).clip(min=0)]
            current = (latest <= rows) & (batch.slots[latest] == batch.slots[rows])
            table[:, at] = z_scores[latest, at % width].clip(-_CLIP, _CLIP) * current
    return table, lifetimes


def _choose_partners(products: Floats, own: int) -> tuple[list[int], Floats]:
    """Forward selection, by orthogonal least squares, on the matrix of mean products of the series."""
    variances = products.diagonal() + _RIDGE
    # Of each candidate's variance, and its covariance with our series, the part not yet explained.
    left, shared = variances.copy(), products[own].copy()
    partners: list[int] = []
    directions = np.empty((0, len(products)))
    while len(partners) < min(PARTNERS, len(products) - 1):
        gains = shared**2 / left.clip(min=1e-12)
        gains[[own, *partners]] = 0
        best = int(gains.argmax())
        if not gains[best] > _LEAST_GAIN * (left[own] - _RIDGE) + 1e-12:
            break
        direction = (products[best] - directions[:, best] @ directions) / np.sqrt(left[best])
        left, shared = left - direction**2, shared - direction[own] * direction
        partners, directions = [*partners, best], np.vstack([directions, direction])
    ridged = products[np.ix_(partners, partners)] + _RIDGE * np.eye(len(partners))
    return partners, np.linalg.solve(ridged, products[partners, own])


@compiled
def _residuals(
    readings: Array,
    z_scores: Floats,
    slots: Integers,
    partners: Integers,
    weights: Floats,
    lifetimes: Floats,
    latest: Array,
    events: Integers,
    residuals: Floats,
) -> None:
    for row, slot in enumerate(slots):
        events[slot] = events[slot] % _COUNTED_EVENTS + 1
        for column in range(readings.shape[1]):
            if not np.isnan(z_scores[row, column]):
                own = latest[slot, readings[row, column].series]
                own.z_score, own.event = z_scores[row, column], events[slot]
        for column in range(readings.shape[1]):
            series = readings[row, column].series
            if np.isnan(z_scores[row, column]) or not weights[series, 0]:
                continue
            for place in range(PARTNERS):
                other = partners[series, place]
                age = np.uint16(events[slot] - latest[slot, other].event)
                if weights[series, place] and (age >= lifetimes[other] or not latest[slot, other].event):
                    # A missing partner is imputed, within bounds since two missing ones predict each other.
                    latest[slot, other].z_score = min(
                        max(_predict(latest, slot, other, partners, weights), -_CLIP), _CLIP
                    )
            residuals[row, column] = z_scores[row, column] - _predict(latest, slot, series, partners, weights)


@compiled
def _predict(latest: Array, slot: int, series: int, partners: Integers, weights: Floats) -> float:
    total = 0.0
    for place in range(PARTNERS):
        total += weights[series, place] * latest[slot, partners[series, place]].z_score
    return total


@compiled
def _spare_bystanders(
    readings: Array,
    slots: Integers,
    partners: Integers,
    weights: Floats,
    alone: Floats,
    latest: Array,
    surprises: Floats,
) -> None:
    """A faulty channel upsets its partners' residuals too, so a series with a worse partner is not blamed.

    Two channels disagree with each other equally, so blame also counts how odd each is `alone`.
    """
    width = readings.shape[1]
    for row, slot in enumerate(slots):
        for column in range(width):
            if readings[row, column].arrived:
                strongest = 0.0
                for view in range(column, surprises.shape[1], width):
                    strongest = max(strongest, surprises[row, view])
                latest[slot, readings[row, column].series].blame = strongest + alone[row, column]
        for column in range(width):
            series, worst = readings[row, column].series, 0.0
            for place in range(PARTNERS if readings[row, column].arrived else 0):
                if weights[series, place]:
                    worst = max(worst, latest[slot, partners[series, place]].blame)
            if worst > ALERT and worst > latest[slot, series].blame:
                for view in range(column, surprises.shape[1], width):
                    surprises[row, view] = min(surprises[row, view], _BYSTANDER)
