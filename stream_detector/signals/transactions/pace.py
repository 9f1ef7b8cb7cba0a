"""Bursts: runs of events that come faster than the entity's usual pace."""

from typing import Self

import numpy as np

from stream_detector.arrays import Array, Floats, Integers, Tensors
from stream_detector.compiled import compiled
from stream_detector.features.week import DAY
from stream_detector.signals.signal import Batch, Event, Finding, Output, Signal
from stream_detector.signals.training_set import TrainingSet
from stream_detector.signals.wording import SECONDS, duration_text
from stream_detector.stored import Tensor

_CLOCK = np.dtype([("latest", "f8"), ("doubted", "f8")])
"""The time of the entity's latest event, and of one since that was too far from it to be believed."""
_PACE = np.dtype(
    [("gaps", "f4"), ("usual_gap", "f4"), ("run_gaps", "f4"), ("run_seconds", "f4"), ("gap_before_run", "f4")]
)

_SPEEDUPS = np.arange(32) / 2
"""A gap's speedup is `log(usual gap / gap)`. History's rarities are measured at these."""
_MEMORY = 128
"""About how many gaps the usual gap spans."""
_CLIP = 5.0
"""A gap is learned as at most this many usual gaps."""
_ALLOWANCE = 1.5
"""Subtracted from each gap's surprise, as in a CUSUM, so that ordinary gaps end a run."""
_MOST_PER_GAP = 5.0
"""The limit on one gap's surprise, which keeps a lone duplicate from being an alert."""
_LATENESS = 300.0
"""Seconds by which an event may be out of order and still belong to a run."""
_FAR = 30
"""A jump of this many usual gaps is believed only when the next event confirms it."""
_SHORTEST_GAP = 1e-3


class Pace(Signal):
    """A run of `n` gaps has the surprise `n * (rarity of its mean gap - allowance)`.

    The run goes on while that grows. How rare a short gap is comes from history, so baskets of items, and
    times with no hour, are no surprise.
    """

    NOTES = np.dtype([("events", "f4"), ("seconds", "f4"), ("usual_gap", "f4"), ("speedup", "f4")])

    field: str
    usual_gap: float
    """Of a new entity, in seconds."""
    rarities: Tensor
    """Minus the log of the share of history's gaps that had at least each of `_SPEEDUPS`."""

    @classmethod
    def fit(cls, history: TrainingSet) -> Self | None:
        if not history.roles.time:
            return None
        values, slots = history.sample
        gaps = abs(np.diff(values.seconds)[np.diff(slots) == 0])
        gaps = gaps[~np.isnan(gaps)]
        # The longest are clipped, as one wrong clock would outweigh all the rest.
        usual_gap = gaps.clip(max=np.quantile(gaps, 0.99, method="lower")).mean() if len(gaps) else 0
        pace = cls(field=history.roles.time, usual_gap=usual_gap or DAY, rarities=_SPEEDUPS)

        notes = history.output_of(pace).notes
        speedups = np.sort(notes["speedup"][notes["events"] > 0])
        as_fast = len(speedups) - speedups.searchsorted(_SPEEDUPS)
        # One more gap is added from a Poisson process, which is all there is if history has no gaps.
        rarities = -np.log((as_fast + np.exp(-_SPEEDUPS)) / (len(speedups) + 1))
        return pace.model_copy(update={"rarities": rarities})

    @property
    def surprise_fields(self) -> list[str]:
        return [self.field]

    @property
    def state(self) -> Tensors:
        return {"clocks": np.array((-np.inf, -np.inf), _CLOCK), "paces": np.zeros((), _PACE)}

    def update(self, batch: Batch, state: Tensors, output: Output) -> None:
        learned, results = (self.usual_gap, self.rarities), (output.surprises, output.notes)
        _update(batch.values.seconds, batch.slots, state["clocks"], state["paces"], *learned, *results)

    def explain(self, column: int, event: Event, notes: Array, expected: float | None) -> Finding:
        """Observed and expected are counts of events in the time that the run took."""
        events, seconds = float(notes["events"]), max(float(notes["seconds"]), 1)
        usual_gap = max(float(notes["usual_gap"]), _SHORTEST_GAP)
        unit = next((length for length in SECONDS.values() if length >= usual_gap), SECONDS["year"])
        rate = unit / usual_gap
        usually = f"{rate:.{0 if rate >= 1.5 else 1}f}".removesuffix(".0")
        text = f"{events:.0f} events in {duration_text(seconds)}, usually {usually} {duration_text(unit)}"
        return Finding(events, seconds / usual_gap, f"{self.field}: {text}")


@compiled
def _update(
    seconds: Floats,
    slots: Integers,
    clocks: Array,
    paces: Array,
    first_gap: float,
    rarities: Floats,
    surprises: Floats,
    notes: Array,
) -> None:
    for row, time in enumerate(seconds):
        if np.isnan(time):
            continue
        clock, pace = clocks[slots[row]], paces[slots[row]]
        run_gaps, run_seconds = pace.run_gaps, pace.run_seconds
        usual = pace.usual_gap if pace.gaps else first_gap

        gap = time - clock.latest
        if not -_LATENESS <= gap <= _FAR * usual:
            # A wrong clock teaches nothing. If two events in a row agree, though, time has moved there.
            since_doubted, clock.doubted = abs(time - clock.doubted), time
            if not since_doubted < abs(gap):
                continue
            gap, run_gaps, run_seconds = since_doubted, 0, 0
        clock.latest, clock.doubted = time, -np.inf
        gap = abs(gap)

        surprise, continued = _run_surprise(1, gap, usual, rarities), False
        if run_gaps:
            longer = _run_surprise(run_gaps + 1, run_seconds + gap, usual, rarities)
            if longer > surprise and longer > _run_surprise(run_gaps, run_seconds, usual, rarities):
                surprise, continued = longer, True
        if continued:
            pace.run_gaps, pace.run_seconds = run_gaps + 1, run_seconds + gap
        else:
            pace.run_gaps, pace.run_seconds, pace.gap_before_run = surprise > 0, gap, usual
        surprises[row, 0] = max(surprise, 0)
        note = notes[row, 0]
        note.events, note.seconds = run_gaps + 2 if continued else 2, pace.run_seconds
        note.usual_gap, note.speedup = pace.gap_before_run, _speedup(gap, usual)

        clipped = min(gap, _CLIP * max(usual, first_gap))
        pace.usual_gap = max(usual + (clipped - usual) / (pace.gaps + 2), _SHORTEST_GAP)
        pace.gaps = min(pace.gaps + 1, _MEMORY)


@compiled
def _speedup(gap: float, usual: float) -> float:
    return float(np.log(usual / gap)) if gap else np.inf


@compiled
def _run_surprise(gaps: float, seconds: float, usual: float, rarities: Floats) -> float:
    place = min(max(2 * _speedup(seconds / gaps, usual), 0), len(rarities) - 1.001)  # in `_SPEEDUPS`
    below = int(place)
    rarity = rarities[below] + (place - below) * (rarities[below + 1] - rarities[below])
    return float(gaps * (min(rarity, _MOST_PER_GAP) - _ALLOWANCE))
