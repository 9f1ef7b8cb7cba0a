"""The output of all the signals for a batch of events."""

from typing import NamedTuple

from stream_detector.arrays import Array, Flags, Floats, Hashes, Integers


class Observed(NamedTuple):
    """A row per event."""

    entities: Hashes
    ordinals: Integers
    """How many events the entity has had, this one included."""
    measures: Floats
    """The numbers that the autoencoder reconstructs, before scaling."""
    surprises: Floats
    """`-log p` of what each signal saw. These are summed, and bypass the autoencoder."""
    rarity_weights: Floats
    """A column per category: the factor on the surprise at a rare value. Below 1 if the entity knows it."""
    categories: Hashes
    missing: Flags
    """A column for each field whose absence matters."""

    def take(self, rows: Array) -> "Observed":
        return Observed._make(part[rows] for part in self)
