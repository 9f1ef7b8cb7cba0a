"""The stateful half of the features: each event as its entity's past makes it look."""

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, NamedTuple, TypeAlias

import numpy as np
import polars as pl
from pydantic import Field

from stream_detector.arrays import Array, Flags, Floats, Hashes, Integers
from stream_detector.compiled import compiled
from stream_detector.features.entities import Entities, EntityTable
from stream_detector.features.hashing import anonymous, distinct_hashes
from stream_detector.features.index import ABSENT
from stream_detector.features.records import Records
from stream_detector.features.sensors.context import Sensors
from stream_detector.features.transactions.context import Transactions
from stream_detector.features.values import Values
from stream_detector.settings.training import Roles
from stream_detector.stored import Stored

_SEEN = "events_seen"
_ANONYMOUS_AT_ONCE = 1024
Partitions: TypeAlias = Sequence[tuple[slice, EntityTable]]


class Observed(NamedTuple):
    """A row per event."""

    entities: Hashes
    ordinals: Integers
    """How many events the entity has had, this one included."""
    measures: Floats
    surprises: Floats
    notes: Floats
    rarity_weights: Floats
    categories: Hashes
    missing: Flags
    """A column per watched field."""

    def take(self, rows: Array) -> "Observed":
        return Observed._make(part[rows] for part in self)

    @classmethod
    def concatenate(cls, runs: Sequence["Observed"]) -> "Observed":
        return runs[0] if len(runs) == 1 else cls(*map(np.concatenate, zip(*runs, strict=True)))


class Observer(Stored):
    roles: Roles
    numbers: list[str]
    categories: list[str]
    """Booleans too."""
    context: Annotated[Records | Sensors | Transactions, Field(discriminator="kind")]

    @cached_property
    def watched(self) -> list[str]:
        """Every field whose absence matters. The encoder counts on the categories coming first."""
        roles = *self.roles.entity, *filter(None, [self.roles.time, self.roles.channel])
        return list(dict.fromkeys([*self.categories, *self.numbers, *roles]))

    @cached_property
    def layout(self) -> str:
        return repr((self.context.kind, self.roles.entity, self.context.layout))

    def new_table(
        self, capacity: int, shipped: Entities | None = None, saved: Entities | None = None
    ) -> EntityTable:
        return EntityTable({**self.context.blank, _SEEN: np.zeros((), np.int64)}, capacity, shipped, saved)

    def observe(self, columns: pl.DataFrame, partitions: Partitions) -> Observed:
        """`partitions` covers the rows in order, each run with the table of its partition."""
        values = Values.of(columns, self.roles, self.numbers, self.categories)
        if (unnamed := anonymous(values.entities, self.roles.entity)).any():
            derived = self._derive_with_anonymous(values, unnamed, partitions)
        else:
            derived = self._derive(values, values.entities, partitions)
        ordinals, measures, surprises, notes, rarity_weights = derived
        return Observed(
            values.entities,
            ordinals,
            measures,
            surprises,
            notes,
            rarity_weights,
            values.categories,
            self._missing(columns),
        )

    def _derive(self, values: Values, keys: Hashes, partitions: Partitions) -> list[Array]:
        """The ordinals, then the parts of `Derived`. `keys` say whose state each event uses."""
        ordinals = np.empty(len(keys), np.int64)
        runs = []
        for partition, table in partitions:
            for run, slots in table.visit(keys[partition]):
                rows = slice(partition.start + run.start, partition.start + run.stop)
                _count(slots, table.state[_SEEN], ordinals[rows])
                *parts, weights = self.context.derive(values.take(rows), slots, table.state)
                if weights is None:
                    weights = np.ones((len(slots), len(self.categories)), np.float32)
                runs.append((*parts, weights))
        return [ordinals, *(runs[0] if len(runs) == 1 else map(np.concatenate, zip(*runs, strict=True)))]

    def _derive_with_anonymous(self, values: Values, unnamed: Flags, partitions: Partitions) -> list[Array]:
        """An event with no entity is judged as the first of a new entity, and nothing is remembered of it.

        Such events are moved to the end, and each gets a key of its own in a table that is then dropped.
        """
        order, named_before = np.argsort(unnamed, kind="stable"), np.append(0, np.cumsum(~unnamed))
        runs = [(slice(named_before[run.start], named_before[run.stop]), table) for run, table in partitions]
        runs.append((slice(named_before[-1], len(order)), self.new_table(_ANONYMOUS_AT_ONCE)))
        keys = np.where(unnamed, distinct_hashes(np.arange(len(order))), values.entities)
        places = np.argsort(order)
        return [part[places] for part in self._derive(values.take(order), keys[order], runs)]

    def _missing(self, columns: pl.DataFrame) -> Flags:
        missing = np.zeros((columns.height, len(self.watched)), np.bool_)
        for position, field in enumerate(self.watched):
            if (column := columns.get_column(field)).has_nulls():
                missing[:, position] = column.is_null().to_numpy()
        return missing


def events_seen(table: EntityTable, entities: Hashes) -> Integers:
    """Each entity's latest ordinal, or 0 if it has been evicted."""
    slots = table.find(entities)
    seen = np.zeros(len(slots), np.int64)
    seen[slots != ABSENT] = table.state[_SEEN][slots[slots != ABSENT]]
    return seen


@compiled
def _count(slots: Integers, seen: Integers, ordinals: Integers) -> None:
    for row in range(len(slots)):
        seen[slots[row]] += 1
        ordinals[row] = seen[slots[row]]
