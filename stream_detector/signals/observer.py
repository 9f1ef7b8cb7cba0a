"""Runs a model's signals over a batch of events, with each entity's state."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, TypeAlias, TypeVar

import numpy as np
import polars as pl
from pydantic import SerializeAsAny, ValidationInfo, field_validator

from stream_detector.arrays import Array, Flags, Hashes, Integers, Tensors
from stream_detector.compiled import compiled
from stream_detector.errors import UserError
from stream_detector.features.entities import Entities, EntityTable
from stream_detector.features.hashing import anonymous, distinct_hashes
from stream_detector.features.index import ABSENT
from stream_detector.features.observed import Observed
from stream_detector.features.values import Values
from stream_detector.settings.training import Roles
from stream_detector.signals.kinds import KINDS
from stream_detector.signals.signal import SIGNALS, Batch, Output, Signal
from stream_detector.signals.training_set import TrainingSet
from stream_detector.stored import Stored

EVENTS_SEEN = "events_seen"
_ANONYMOUS_AT_ONCE = 1024

Partitions: TypeAlias = Sequence[tuple[slice, EntityTable]]
"""Runs of rows that cover a batch in order, each with the state of its partition."""
Wanted = TypeVar("Wanted", bound=Signal)


class Observer(Stored):
    roles: Roles
    numbers: list[str]
    categories: list[str]
    """Booleans too."""
    signals: dict[str, SerializeAsAny[Signal]]
    """By name, in the order in which they run."""

    @classmethod
    def fit(cls, history: TrainingSet) -> "Observer":
        for kind_of_signal in KINDS[history.roles.kind]:
            if (signal := kind_of_signal.fit(history)) is not None:
                history.signals[kind_of_signal] = signal
        return cls.of(history, history.signals.values())

    @classmethod
    def of(cls, history: TrainingSet, signals: Iterable[Signal]) -> "Observer":
        named = {type(signal).__name__: signal for signal in signals}
        return cls(roles=history.roles, numbers=history.numbers, categories=history.categories, signals=named)

    @field_validator("signals", mode="before")
    @classmethod
    def _by_name(cls, signals: dict[str, Any], info: ValidationInfo) -> dict[str, Signal]:
        if unknown := [name for name in signals if name not in SIGNALS]:
            raise UserError(f"the model has a signal that this release lacks, {unknown[0]!r}; upgrade it")
        return {
            name: SIGNALS[name].model_validate(its, context=info.context) for name, its in signals.items()
        }

    def signal(self, wanted: type[Wanted]) -> Wanted | None:
        return next((signal for signal in self.signals.values() if isinstance(signal, wanted)), None)

    @cached_property
    def watched(self) -> list[str]:
        """Every field whose absence matters. The encoder counts on the categories coming first."""
        roles = *self.roles.entity, *filter(None, [self.roles.time, self.roles.channel])
        return list(dict.fromkeys([*self.categories, *self.numbers, *roles]))

    def new_table(
        self, capacity: int, shipped: Entities | None = None, saved: Entities | None = None
    ) -> EntityTable:
        blank = {
            signal.state_keys[name]: row
            for signal in self.signals.values()
            for name, row in signal.state.items()
        }
        return EntityTable(blank | {EVENTS_SEEN: np.zeros((), np.int64)}, capacity, shipped, saved)

    def observe(
        self, columns: pl.DataFrame, partitions: Partitions, accept_after: float
    ) -> tuple[Observed, Tensors]:
        """Update the entities' state. Also returns each signal's notes, under its name."""
        values = Values.of(columns, self.roles, self.numbers, self.categories)
        ordinals = np.empty(columns.height, np.int64)
        rarity_weights = np.ones(values.categories.shape, np.float32)
        outputs = [signal.new_output(columns.height) for signal in self.signals.values()]

        for rows, slots, state in self._runs(values.entities, partitions):
            ordinals[rows] = _count(slots, state[EVENTS_SEEN])
            own = {type(signal): _rows_of(output, rows) for signal, output in self._each(outputs)}
            batch = Batch(values.take(rows), slots, rarity_weights[rows], own, {}, accept_after)
            for signal in self.signals.values():
                its_state = {name: state[key] for name, key in signal.state_keys.items()}
                signal.update(batch, its_state, own[type(signal)])
            if not isinstance(rows, slice):  # the signals then wrote to copies
                rarity_weights[rows] = batch.rarity_weights
                for signal, output in self._each(outputs):
                    for whole, part in zip(output, own[type(signal)], strict=True):
                        whole[rows] = part

        observed = Observed(
            values.entities,
            ordinals,
            _side_by_side([output.measures for output in outputs]),
            _side_by_side([output.surprises for output in outputs]),
            rarity_weights,
            values.categories,
            self._missing(columns),
        )
        return observed, {name: output.notes for name, output in zip(self.signals, outputs, strict=True)}

    def _each(self, outputs: list[Output]) -> Iterator[tuple[Signal, Output]]:
        return zip(self.signals.values(), outputs, strict=True)

    def _runs(
        self, entities: Hashes, partitions: Partitions
    ) -> Iterator[tuple[slice | Integers, Integers, Tensors]]:
        """Groups of rows that can be updated together, with their slots and the state that those index.

        An event with no entity is judged as the first of a new entity, in a table that is then dropped.
        """
        unnamed = anonymous(entities, self.roles.entity)
        if not unnamed.any():
            for partition, table in partitions:
                for run, slots in table.visit(entities[partition]):
                    yield slice(partition.start + run.start, partition.start + run.stop), slots, table.state
            return
        keys = np.where(unnamed, distinct_hashes(np.arange(len(entities))), entities)
        groups = [(np.flatnonzero(~unnamed[run]) + run.start, table) for run, table in partitions]
        for rows, table in (*groups, (np.flatnonzero(unnamed), self.new_table(_ANONYMOUS_AT_ONCE))):
            for run, slots in table.visit(keys[rows]):
                yield rows[run], slots, table.state

    def _missing(self, columns: pl.DataFrame) -> Flags:
        missing = np.zeros((columns.height, len(self.watched)), np.bool_)
        for position, field in enumerate(self.watched):
            if (column := columns.get_column(field)).has_nulls():
                missing[:, position] = column.is_null().to_numpy()
        return missing


def events_seen(table: EntityTable, entities: Hashes) -> Integers:
    """How many events each entity has had, or 0 if it has been evicted."""
    slots = table.find(entities)
    seen = np.zeros(len(slots), np.int64)
    seen[slots != ABSENT] = table.state[EVENTS_SEEN][slots[slots != ABSENT]]
    return seen


def _rows_of(output: Output, rows: slice | Integers) -> Output:
    return Output(output.measures[rows], output.surprises[rows], output.notes[rows])


def _side_by_side(parts: list[Array]) -> Array:
    filled = [part for part in parts if part.shape[1]] or parts[:1]
    return filled[0] if len(filled) == 1 else np.hstack(filled)


@compiled
def _count(slots: Integers, seen: Integers) -> Integers:
    ordinals = np.empty(len(slots), np.int64)
    for row in range(len(slots)):
        seen[slots[row]] += 1
        ordinals[row] = seen[slots[row]]
    return ordinals
