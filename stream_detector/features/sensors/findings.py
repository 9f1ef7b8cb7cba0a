"""A reading's notes, in the user's own units."""

from stream_detector.arrays import Floats
from stream_detector.features.context import Finding, spoken
from stream_detector.features.sensors.memory import (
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

_REMARKS = {
    STEP: " from the last readings",
    SHIFT: ", and has been {side} for a while",
    DISCORD: ", and has been {side} for a while",
    TREND: ", and keeps {moving}",
    NOISE: ", and is {noisy} than usual",
    FIRST: " of a new device",
}
_UP = {"side": "high", "moving": "rising", "noisy": "noisier"}
_DOWN = {"side": "low", "moving": "falling", "noisy": "quieter"}


def describe(name: str, observed: float, notes: Floats, expected_measure: float) -> Finding:
    """The series' own verdict is the more exact. Without one, the autoencoder's expectation serves."""
    verdict, miss = int(notes[VERDICT]), float(notes[MISS])
    if verdict == STUCK:
        return Finding(observed, None, f"{name} stuck at {spoken(observed)} for {miss:.0f} readings")
    if not notes[UNIT]:
        return Finding(observed, None, f"{name} {spoken(observed)}")
    if verdict == NOTHING:
        miss = float((notes[MEASURE] - expected_measure) * notes[UNIT])
    expected = observed - miss
    remark = _REMARKS.get(verdict, "").format_map(_UP if notes[AVERAGE] > 0 else _DOWN)
    return Finding(observed, expected, f"{name} {spoken(observed)}, expected {spoken(expected)}{remark}")
