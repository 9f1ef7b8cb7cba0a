"""What a signal is: one way of comparing an event with what came before it."""

import zlib
from abc import abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np

from stream_detector.arrays import Array, Floats, Integers, Tensors
from stream_detector.features.entities import Entities
from stream_detector.features.values import Values
from stream_detector.stored import Stored

if TYPE_CHECKING:
    from stream_detector.signals.training_set import TrainingSet

Event: TypeAlias = Mapping[str, Any]
"""One event's typed values, by field."""

SIGNALS: dict[str, type["Signal"]] = {}
"""Every signal that has been imported, under the name that a stored model knows it by."""


class Output(NamedTuple):
    """Arrays of zeros for a signal to fill in, with a row per event."""

    measures: Floats
    """A column for each of its `measure_fields`: numbers for the autoencoder to reconstruct, or NaN."""
    surprises: Floats
    """A column for each of its `surprise_fields`: minus the log of the chance of something as odd."""
    notes: Array
    """A record of its `NOTES` for each of those columns."""


class Batch(NamedTuple):
    """Consecutive events of one partition."""

    values: Values
    slots: Integers
    """The row of each event's entity in the arrays of state."""
    rarity_weights: Floats
    """A column per category: how much a value's rarity in history counts. A signal may change these."""
    outputs: Mapping[type["Signal"], Output]
    """Those of the kind's earlier signals, which a later one may read and adjust."""
    derived: Tensors
    """Arrays that earlier signals have worked out for later ones, by name."""
    accept_after: float
    """How long a steady new level must last to become normal: seconds, or readings where there is no time."""

    @property
    def in_history(self) -> bool:
        """History is normal by definition, so there everything is accepted at once."""
        return self.accept_after == 0


class Finding(NamedTuple):
    """What is odd about one field, in the user's own units."""

    observed: bool | float | str | None
    expected: bool | float | str | None
    text: str


class Signal(Stored):
    """A signal gives the autoencoder inputs, or adds evidence that the autoencoder cannot see.

    Its attributes are stored with the model. Those that are text, such as the names of fields, say what it
    watches. The others are what it learned from history.
    """

    NOTES: ClassVar[np.dtype[np.void]] = np.dtype([])
    """What `update` writes down about an event for `explain`."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        SIGNALS[cls.__name__] = cls

    @classmethod
    @abstractmethod
    def fit(cls, history: "TrainingSet") -> Self | None:
        """Learn from history. Returns None if history lacks what the signal needs, such as a time."""

    def after_history(self, entities: Entities) -> Self:
        """The signal as it ships, given the state that history's entities ended with."""
        return self

    @property
    def measure_fields(self) -> list[str]:
        """For each measure that the signal gives, the field that a reason will name."""
        return []

    @property
    def surprise_fields(self) -> list[str]:
        """The same for each surprise."""
        return []

    @property
    def note_columns(self) -> int:
        return max(len(self.measure_fields), len(self.surprise_fields))

    @property
    def state(self) -> Tensors:
        """What the signal remembers about an entity, as named arrays, for an entity with no past."""
        return {}

    @abstractmethod
    def update(self, batch: Batch, state: Tensors, output: Output) -> None:
        """For each event in turn, compare it with its entity's row of `state`, then add it to that row.

        Training replays history through this too. The result must not depend on how events are batched.
        """

    def explain(self, column: int, event: Event, notes: Array, expected: float | None) -> Finding:
        """Say what is odd about one of the signal's columns.

        For a measure, `expected` is the value that would fit the rest of the event. Otherwise it is None.
        """
        raise NotImplementedError

    def is_vague(self, column: int) -> bool:
        """Whether this surprise's reason says so little that any other about the same field is better."""
        return False

    @cached_property
    def state_keys(self) -> dict[str, str]:
        """The key under which each array of `state` is saved.

        A key holds a checksum of what the signal watches and of the shapes and types of its state. So saved
        state is found again exactly when it still means the same, whatever the signal has learned since.
        """
        watched = [(name, value) for name, value in self if _is_text(value)]
        arrays = [(name, row.shape, row.dtype.descr) for name, row in self.state.items()]
        checksum = zlib.crc32(repr((watched, arrays)).encode())
        return {name: f"{type(self).__name__}.{name}.{checksum:08x}" for name in self.state}

    def new_output(self, rows: int) -> Output:
        measures, surprises = len(self.measure_fields), len(self.surprise_fields)
        return Output(
            np.zeros((rows, measures)),
            np.zeros((rows, surprises), np.float32),
            np.zeros((rows, self.note_columns), self.NOTES),
        )


def _is_text(value: object) -> bool:
    return isinstance(value, str) or (isinstance(value, list) and all(map(_is_text, value)))
