"""What the signals make of a batch of events."""

from typing import NamedTuple

from stream_detector.arrays import Array, Flags, Floats, Hashes, Integers


class Observed(NamedTuple):
    """A row per event."""

    entities: Hashes
    ordinals: Integers
    """How many events the entity has had, this one included."""
    measures: Floats
    surprises: Floats
    """These two hold the columns of all the signals, side by side."""
    rarity_weights: Floats
    categories: Hashes
    missing: Flags
    """A column for each field whose absence matters."""

    def take(self, rows: Array) -> "Observed":
        return Observed._make(part[rows] for part in self)
