"""A bounded sample of history that holds whole entities, since a habit shows only in a sequence."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from stream_detector.arrays import Integers, Tensors
from stream_detector.features.hashing import anonymous, distinct_hashes, hash_entities
from stream_detector.features.shortening import shortened_columns
from stream_detector.features.values import Values
from trainer.history import History

_ENTITY = "@entity"
_MOST_ROWS, _MOST_CELLS = 400_000, 4_000_000
_FEWEST_ENTITIES = 100


@dataclass(frozen=True)
class Cohort:
    values: Values
    """Entity by entity, and each one's events in order."""
    slots: Integers

    @classmethod
    def of(cls, history: History) -> "Cohort":
        """The entities with the lowest hashes. No one of them may fill the sample.

        An event with no entity counts as an entity of its own, as it does when it is scored.
        """
        most = min(_MOST_ROWS, _MOST_CELLS // len(history.schema.fields))
        kept: list[pl.DataFrame] = []
        rows = 0
        for columns in history.batches():
            entities = hash_entities(columns, history.roles.entity)
            unnamed = anonymous(entities, history.roles.entity)
            entities[unnamed] = distinct_hashes(rows + np.flatnonzero(unnamed))
            rows += columns.height
            named = shortened_columns(columns).with_columns(pl.Series(_ENTITY, entities))
            if kept and kept[0].height == most:
                named = named.filter(pl.col(_ENTITY) <= kept[0][_ENTITY][-1])
            sample = pl.concat([*kept, named]).sort(_ENTITY, maintain_order=True)
            if sample.height > most:
                sample = sample.filter(pl.int_range(pl.len()).over(_ENTITY) < most // _FEWEST_ENTITIES)
            kept = [sample.head(most)]
        values = Values.of(kept[0], history.roles, history.numbers, history.categories)
        return cls(values, kept[0][_ENTITY].rle_id().to_numpy().astype(np.int32))

    def state(self, blank: Tensors) -> Tensors:
        return {name: np.repeat(row[None], self.slots[-1] + 1, axis=0) for name, row in blank.items()}


def ages(slots: Integers) -> Integers:
    """How many rows of its entity come before each row."""
    return np.arange(len(slots)) - slots.searchsorted(slots)
