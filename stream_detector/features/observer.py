"""The stateful half of the features: each event as its entity's past makes it look."""

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, NamedTuple

import numpy as np
import polars as pl
from pydantic import Field

from stream_detector.arrays import Array, Flags, Floats, Hashes, Integers
from stream_detector.compiled import compiled
from stream_detector.features.entities import Entities, EntityTable
from stream_detector.features.index import ABSENT
from stream_detector.features.records import Records
from stream_detector.features.sensors.context import Sensors
from stream_detector.features.transactions.context import Transactions
from stream_detector.features.values import Values
from stream_detector.settings.training import Roles
from stream_detector.stored import Stored

_SEEN = "events_seen"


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

    def observe(self, columns: pl.DataFrame, partitions: Sequence[tuple[slice, EntityTable]]) -> Observed:
        """`partitions` covers the rows in order, each run with the table of its partition."""
        values = Values.of(columns, self.roles, self.numbers, self.categories)
        ordinals = np.empty(columns.height, np.int64)
        runs = []
        for partition, table in partitions:
            for run, slots in table.visit(values.entities[partition]):
                rows = slice(partition.start + run.start, partition.start + run.stop)
                _count(slots, table.state[_SEEN], ordinals[rows])
                *parts, weights = self.context.derive(values.take(rows), slots, table.state)
                if weights is None:
                    weights = np.ones((len(slots), len(self.categories)), np.float32)
                runs.append((*parts, weights))
        derived = runs[0] if len(runs) == 1 else map(np.concatenate, zip(*runs, strict=True))
        measures, surprises, notes, rarity_weights = derived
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
