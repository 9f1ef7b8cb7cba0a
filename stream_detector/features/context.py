"""What each `--kind` adds to an event: its standing among its entity's earlier events."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

from stream_detector.arrays import Floats, Integers, Tensors
from stream_detector.features.values import Values
from stream_detector.stored import Stored

Event = Mapping[str, Any]
"""One row of typed columns."""


class Derived(NamedTuple):
    """A row per event."""

    measures: Floats
    """What the autoencoder reconstructs, in any units. NaN is missing."""
    surprises: Floats
    """Evidence with a likelihood of its own: minus the log of the chance of something as odd, or 0."""
    notes: Floats
    """Whatever else an explanation needs."""
    rarity_weights: Floats | None = None
    """A column per category: how much the value's rarity in history counts. Under 1, the entity knows it."""


class Finding(NamedTuple):
    """What is odd about one field, in the user's own units."""

    observed: bool | float | str | None
    expected: bool | float | str | None
    text: str


class Context(Stored):
    """Training and serving both call `derive` on events in order, so no event sees itself or the future."""

    @property
    @abstractmethod
    def measure_fields(self) -> list[str]:
        """The input field that each measure speaks for."""

    @property
    def surprise_fields(self) -> list[str]:
        return []

    @property
    def blank(self) -> Tensors:
        """The state of an entity with no past."""
        return {}

    @property
    def layout(self) -> str:
        """What the state means. A new model keeps the old one's state if their layouts are equal."""
        return ""

    @abstractmethod
    def derive(self, values: Values, slots: Integers, state: Tensors) -> Derived:
        """Judge each event by row `slots[i]` of the state's arrays, then update that row."""

    @abstractmethod
    def explain_measure(self, column: int, event: Event, notes: Floats, expected: float) -> Finding:
        """`expected` is what the model would have expected of this measure, given the others."""

    def explain_surprise(self, column: int, event: Event, notes: Floats) -> Finding:
        raise NotImplementedError


def spoken(number: float) -> str:
    """A number as a person would say it, such as 2400, 38.52 or 0.0123."""
    return f"{number:.0f}" if 1e4 <= abs(number) < 1e15 else f"{number:.4g}"
