"""A reading's notes, in the user's own units."""

from stream_detector.arrays import Floats
from stream_detector.features.context import Finding, spoken
from stream_detector.features.sensors.memory import (
    FIRST,
    LASTING,
    MEASURE,
    MISS,
    NOISE,
    NOTHING,
    STEP,
    STUCK,
    UNIT,
    VERDICT,
)

_REMARKS = {
    STEP: " from the last readings",
    LASTING: ", and has been off for a while",
    NOISE: ", and is noisier than usual",
    FIRST: " of a new device",
}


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
    return Finding(
        observed,
        expected,
        f"{name} {spoken(observed)}, expected {spoken(expected)}{_REMARKS.get(verdict, '')}",
    )
