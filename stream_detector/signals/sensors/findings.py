"""A reading's notes, in the user's own units."""

from stream_detector.arrays import Floats
from stream_detector.signals.sensors.memory import (
    AVERAGE,
    DISCORD,
    FIRST,
    MEASURE,
    MISS,
    NOISE,
    NOTHING,
    SHIFT,
    STEP,
    STUCK,
    TREND,
    UNIT,
    VERDICT,
)
from stream_detector.signals.signal import Finding
from stream_detector.signals.wording import number_text

_REMARKS = {
    STEP: " from the last readings",
    SHIFT: ", and has been {side} for a while",
    DISCORD: ", and has been {side} for a while",
    TREND: ", and keeps {moving}",
    NOISE: ", and is {noisy} than usual",
    FIRST: " of a new device",
}
_MEASURABLE = 1e6
"""In units. A larger miss has too few digits to give back the expected value."""
_UP = {"side": "high", "moving": "rising", "noisy": "noisier"}
_DOWN = {"side": "low", "moving": "falling", "noisy": "quieter"}


def describe(name: str, observed: float, notes: Floats, expected_measure: float | None) -> Finding:
    """The series' own verdict is the more exact, unless the autoencoder is the one to object, and by more."""
    verdict, miss = int(notes[VERDICT]), float(notes[MISS])
    if verdict == STUCK:
        return Finding(observed, None, f"{name} stuck at {number_text(observed)} for {miss:.0f} readings")
    if not notes[UNIT]:
        return Finding(observed, None, f"{name} {number_text(observed)}")
    objection = float((notes[MEASURE] - (expected_measure or 0)) * notes[UNIT])
    if verdict == NOTHING or (expected_measure is not None and abs(objection) > abs(miss)):
        verdict, miss = NOTHING, objection
    if abs(miss) > _MEASURABLE * abs(notes[UNIT]):
        return Finding(observed, None, f"{name} {number_text(observed)}, far beyond its range")
    expected = observed - miss
    remark = _REMARKS.get(verdict, "").format_map(_UP if notes[AVERAGE] > 0 else _DOWN)
    return Finding(
        observed, expected, f"{name} {number_text(observed)}, expected {number_text(expected)}{remark}"
    )
