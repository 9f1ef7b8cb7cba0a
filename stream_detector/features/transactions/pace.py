"""Runs of events that come faster than the entity's usual pace."""

import numpy as np

from stream_detector.arrays import Floats, Integers, Tensors
from stream_detector.compiled import compiled
from stream_detector.features.context import Finding
from stream_detector.stored import Stored, Tensor

HASTES = np.arange(32) / 2
"""The log of how many times shorter a gap is than the entity's usual one."""
HASTE = 3
"""The note that holds an event's own."""
_MEMORY = 128
_CLIP = 5.0
_ALLOWANCE, _MOST_A_GAP = 1.5, 5.0
"""A gap counts for its surprise less the allowance. The limit keeps a lone duplicate from being an alert."""
_DISORDER = 300.0
"""Seconds by which an event may be late and still belong to a run."""
_FAR = 30
"""A jump of this many usual gaps is believed only when the next event confirms it."""
_SHORTEST = 1e-3
_LAST, _STRAY = range(2)
_GAPS, _USUAL, _RUN, _SPAN, _BEFORE_RUN = range(5)
_UNITS = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400, "week": 604_800, "year": 31_557_600}


class Pace(Stored):
    """How rare a short gap is comes from history, so baskets and times without an hour are no surprise."""

    usual_gap: float
    """Of a new entity, in seconds."""
    rarities: Tensor
    """Minus the log of the share of history's gaps that had at least each of `HASTES`."""

    @property
    def blank(self) -> Tensors:
        return {"clocks": np.full(2, -np.inf), "paces": np.zeros(5, np.float32)}

    def judge(self, seconds: Floats, slots: Integers, state: Tensors) -> tuple[Floats, Floats]:
        """Each event's surprise. The notes are its run's events and seconds, the usual gap, and its haste."""
        surprises, notes = np.zeros((len(slots), 1), np.float32), np.zeros((len(slots), 4), np.float32)
        _judge(
            seconds, slots, state["clocks"], state["paces"], self.usual_gap, self.rarities, surprises, notes
        )
        return surprises, notes

    def explain(self, field: str, notes: Floats) -> Finding:
        """Observed and expected are events in the run's span."""
        events, span, usual_gap, _ = notes.tolist()
        span, usual_gap = max(span, 1), max(usual_gap, _SHORTEST)
        unit = next((unit for unit, length in _UNITS.items() if length >= usual_gap), "year")
        rate = _UNITS[unit] / usual_gap
        usually = f"{rate:.{0 if rate >= 1.5 else 1}f}".removesuffix(".0")
        text = f"{field}: {events:.0f} events in {_duration(span)}, usually {usually} {_one(unit)}"
        return Finding(events, span / usual_gap, text)


def _duration(seconds: float) -> str:
    unit = [unit for unit, length in _UNITS.items() if seconds >= 0.9 * length][-1]
    count = round(seconds / _UNITS[unit])
    return _one(unit) if count == 1 else f"{count} {unit}s"


def _one(unit: str) -> str:
    return "an hour" if unit == "hour" else f"a {unit}"


@compiled
def _judge(
    seconds: Floats,
    slots: Integers,
    clocks: Floats,
    paces: Floats,
    first_gap: float,
    rarities: Floats,
    surprises: Floats,
    notes: Floats,
) -> None:
    for row in range(len(slots)):
        slot, time = slots[row], seconds[row]
        if np.isnan(time):
            continue
        gaps, run, span = paces[slot, _GAPS], paces[slot, _RUN], paces[slot, _SPAN]
        usual = paces[slot, _USUAL] if gaps else first_gap

        gap = time - clocks[slot, _LAST]
        if not -_DISORDER <= gap <= _FAR * usual:
            # A wrong clock teaches nothing. If two events in a row agree, though, time has moved there.
            since_stray, clocks[slot, _STRAY] = abs(time - clocks[slot, _STRAY]), time
            if not since_stray < abs(gap):
                continue
            gap, run, span = since_stray, 0, 0
        clocks[slot, _LAST], clocks[slot, _STRAY] = time, -np.inf
        gap = abs(gap)

        haste = _haste(gap, usual)
        surprise, continued = _evidence(1, haste, rarities), False
        if run:
            longer = _evidence(run + 1, _haste((span + gap) / (run + 1), usual), rarities)
            if longer > surprise and longer > _evidence(run, _haste(span / run, usual), rarities):
                surprise, continued = longer, True
        if continued:
            paces[slot, _RUN], paces[slot, _SPAN] = run + 1, span + gap
        else:
            paces[slot, _RUN], paces[slot, _SPAN], paces[slot, _BEFORE_RUN] = surprise > 0, gap, usual
        surprises[row, 0] = max(surprise, 0)
        notes[row, 0], notes[row, 1] = run + 2 if continued else 2, paces[slot, _SPAN]
        notes[row, 2], notes[row, HASTE] = paces[slot, _BEFORE_RUN], haste

        step = min(gap, _CLIP * max(usual, first_gap)) - usual
        paces[slot, _USUAL] = max(usual + step / (gaps + 2), _SHORTEST)
        paces[slot, _GAPS] = min(gaps + 1, _MEMORY)


@compiled
def _haste(gap: float, usual: float) -> float:
    return float(np.log(usual / gap)) if gap else np.inf


@compiled
def _evidence(gaps: float, haste: float, rarities: Floats) -> float:
    place = min(max(2 * haste, 0), len(rarities) - 1.001)
    below = int(place)
    rarity = rarities[below] + (place - below) * (rarities[below + 1] - rarities[below])
    return float(gaps * (min(rarity, _MOST_A_GAP) - _ALLOWANCE))
