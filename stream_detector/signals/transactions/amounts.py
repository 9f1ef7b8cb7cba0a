"""Each number against the entity's own usual value and spread."""

from typing import NamedTuple, Self

import numpy as np

from stream_detector.arrays import Array, Floats, Integers, Tensors
from stream_detector.compiled import compiled
from stream_detector.features.hashing import MISSING
from stream_detector.signals.signal import Batch, Event, Finding, Output, Signal
from stream_detector.signals.training_set import TrainingSet, events_before
from stream_detector.signals.wording import distinct_texts
from stream_detector.stored import Tensor

_HABIT = np.dtype([("events", "f4"), ("usual", "f4"), ("spread", "f4")])
"""What is remembered about one field of one entity: a count, a running mean and a mean absolute deviation."""

_MEMORY = 128
"""After this many events, the running means become exponential moving averages of about this span."""
_CLIP = 3.0
"""An event is learned as if it were at most this many spreads out, so that a fraud does not become habit."""
_SPREAD_PRIOR = 16
"""The spread of entities with the same usual value counts as this many of the entity's own events."""
_ORDINARY = 2.0
"""A value within this many spreads of the usual one is not described as unusual for the entity."""

_TAIL = 0.001
"""The share of history's values at each end that is clipped before fitting."""
_FEWEST_EVENTS = 4
"""An entity needs this many events to show its spread."""
_LEAST_WEIGHT, _MOST_WEIGHT = 0.1, 2.0
"""The upper limit lets an entity that differs from the rest soon be judged by its own habit."""
_LEAST_FLOOR = 0.05
"""No entity's spread is assumed to be under this share of the mean spread."""
_FIRST_EVENT_ALLOWANCE = 1.5
"""A first event must be this much further out than a later one to score the same."""


class Amounts(Signal):
    """Gives the autoencoder each number as a robust z-score: `(value - usual) / spread`.

    `usual` is the entity's running mean and `spread` its mean absolute deviation. Both start at the
    population's and move towards the entity's own (empirical Bayes shrinkage). The scale is linear, since a
    logarithm would hide large amounts and make much of small ones. Each array has an entry per field.
    """

    NOTES = np.dtype([("usual", "f4"), ("spread", "f4")])
    """What each number was compared with, kept so that a reason can quote it."""

    fields: list[str]
    entity: str
    centres: Tensor
    spreads: Tensor
    """The median of all history, and the mean absolute deviation from it."""
    weights: Tensor
    """The centre counts as this many of an entity's own events: few, where entities differ much."""
    floors: Tensor
    ratios: Tensor
    """An entity's spread tends to be `floor + ratio * usual`."""
    widenings: Tensor
    """How many times further a first event may deviate than a later one."""

    @classmethod
    def fit(cls, history: TrainingSet) -> Self:
        values, slots = history.sample
        fits = [
            _fit_field(column[~np.isnan(column)], slots[~np.isnan(column)]) for column in values.numbers.T
        ]
        centres, spreads, weights, floors, ratios = np.reshape(fits, (len(fits), len(_FieldFit._fields))).T
        amounts = cls(
            fields=history.numbers,
            entity=history.entity_noun,
            centres=centres,
            spreads=spreads,
            weights=weights,
            floors=floors,
            ratios=ratios,
            widenings=np.ones(len(centres)),
        )

        # Any event could have been some entity's first, so all of them show how far a first one strays.
        as_first = (values.numbers - centres) / (floors + ratios * abs(centres))
        earlier, named = events_before(slots), values.entities != MISSING
        established = earlier >= (np.median(earlier[named]) if named.any() else 0)
        as_later = history.output_of(amounts).measures[established]
        widenings = [
            _extreme(first) / _extreme(later) for first, later in zip(as_first.T, as_later.T, strict=True)
        ]
        return amounts.model_copy(update={"widenings": _FIRST_EVENT_ALLOWANCE * np.maximum(widenings, 1.0)})

    @property
    def measure_fields(self) -> list[str]:
        return self.fields

    @property
    def state(self) -> Tensors:
        return {"amounts": np.zeros(len(self.fields), _HABIT)}

    def update(self, batch: Batch, state: Tensors, output: Output) -> None:
        population = self.centres, self.spreads, self.weights, self.floors, self.ratios, self.widenings
        _update(
            batch.values.numbers, batch.slots, state["amounts"], *population, output.measures, output.notes
        )

    def explain(self, column: int, event: Event, notes: Array, expected: float | None) -> Finding:
        field, usual, spread = self.fields[column], float(notes["usual"]), float(notes["spread"])
        observed, fitting = event[field], usual + (expected or 0) * spread
        usual_for_entity = abs(observed - usual) < _ORDINARY * spread
        at_odds_with_other_fields = abs(observed - fitting) > _ORDINARY * spread / 2
        if usual_for_entity and at_odds_with_other_fields:
            shown, other = distinct_texts(observed, fitting)
            return Finding(observed, fitting, f"{field} {shown}, expected {other} for such an event")
        whose = "a new" if usual == np.float32(self.centres[column]) else "this"
        shown, other = distinct_texts(observed, usual)
        return Finding(observed, usual, f"{field} {shown}, usually {other} for {whose} {self.entity}")


@compiled
def _update(
    numbers: Floats,
    slots: Integers,
    habits: Array,
    centres: Floats,
    spreads: Floats,
    weights: Floats,
    floors: Floats,
    ratios: Floats,
    widenings: Floats,
    z_scores: Floats,
    notes: Array,
) -> None:
    """Write each event's z-scores, then learn from it. `slots` holds its entity's row in `habits`."""
    for row in range(len(slots)):
        for field in range(len(centres)):
            habit = habits[slots[row], field]
            events, own_spread = habit.events, habit.spread
            usual = habit.usual if events else centres[field]
            peer_spread = floors[field] + ratios[field] * abs(usual)
            spread = (events * own_spread + _SPREAD_PRIOR * peer_spread) / (events + _SPREAD_PRIOR)
            gain = 1 / (events + 1)  # this event's weight in a running mean
            # The widening fades fast: all of it for a first event, a quarter for a second, then a ninth.
            widened = spread * (1 + (widenings[field] - 1) * gain * gain)

            deviation = numbers[row, field] - usual
            z_scores[row, field] = deviation / widened
            notes[row, field].usual, notes[row, field].spread = usual, widened
            if np.isnan(deviation):
                continue

            limit = _CLIP * (max(spread, own_spread) + spreads[field] * gain)
            clipped = min(max(deviation, -limit), limit)
            habit.usual = usual + clipped / (events + 1 + weights[field])
            # A first deviation shows how the entity differs from others, not how much it varies.
            habit.spread = own_spread + (abs(clipped) - own_spread) * gain if events else peer_spread
            habit.events = min(events + 1, _MEMORY)


class _FieldFit(NamedTuple):
    """One field's entries in the arrays of `Amounts`."""

    centre: float
    spread: float
    weight: float
    floor: float
    ratio: float


def _fit_field(values: Floats, slots: Integers) -> _FieldFit:
    from scipy.optimize import nnls  # only training needs scipy

    if not len(values):
        return _FieldFit(centre=0.0, spread=1.0, weight=_MOST_WEIGHT, floor=1.0, ratio=0.0)
    low, centre, high = np.quantile(values, [_TAIL, 0.5, 1 - _TAIL], method="nearest")
    values = values.clip(low, high) if high > low else values
    spread = abs(values - centre).mean() or 0.01 * (abs(centre) or 1)
    spread = max(spread, 1e-5 * abs(centre))  # habits are kept in 32 bits

    counts = np.bincount(slots)
    means = np.bincount(slots, values) / counts.clip(min=1)
    regular = counts >= _FEWEST_EVENTS
    # Deviations from a sample's own mean are too small by sqrt((n - 1) / n), which is about (n - 0.5) / n.
    own_spreads = np.bincount(slots, abs(values - means[slots]))[regular] / (counts[regular] - 0.5)
    if not own_spreads.any():
        return _FieldFit(centre, spread, _MOST_WEIGHT, floor=spread, ratio=0.0)

    # The prior's weight is the variance within an entity over the variance between entities.
    within = own_spreads.mean()
    weight = np.clip(within**2 / max(spread**2 - within**2, 1e-6 * spread**2), _LEAST_WEIGHT, _MOST_WEIGHT)
    # Weighted non-negative least squares of each entity's spread on its mean.
    precisions = np.sqrt(counts[regular]) / (own_spreads + within)
    predictors = np.column_stack([precisions * within, precisions * abs(means[regular])])
    (floor, ratio), _ = nnls(predictors, precisions * own_spreads)
    floor = max(floor * within, _LEAST_FLOOR * within, 1e-6 * abs(centre))
    return _FieldFit(centre, spread, weight, floor, ratio)


def _extreme(z_scores: Floats) -> float:
    """The size that one z-score in a thousand exceeds."""
    sizes = abs(z_scores[~np.isnan(z_scores)])
    return max(float(np.quantile(sizes, 1 - _TAIL, method="lower")), 1.0) if len(sizes) else 1.0
