"""History as implicit feedback: each entity's first visit to each item."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from stream_detector.arrays import Integers
from stream_detector.features.hashing import hash_entities, hash_text, name_entities
from stream_detector.features.shortening import shortened_column
from trainer.fitting.sampling import SHIPPED_ENTITIES
from trainer.history.normal_events import History

_MOST_ITEMS = 100_000


@dataclass(frozen=True)
class Log:
    """The first visits in all of history, with entities and items as hashes."""

    firsts: pl.DataFrame
    """`entity`, `item` and `place`, which is the visit's row in history. Sorted by `place`."""
    names: pl.DataFrame
    """The `hash` and `name` of every entity and item."""

    @classmethod
    def of(cls, history: History, item: str) -> Self:
        fields, start = history.roles.entity, 0
        firsts, names = [], pl.DataFrame()
        for batch in history.batches():
            columns = batch.with_row_index("@place", start).drop_nulls([*fields, item])
            entities, items = hash_entities(columns, fields), hash_text(columns[item])
            visits = pl.DataFrame({"entity": entities, "item": items, "place": columns["@place"]})
            firsts.append(_distinct([visits], "entity", "item"))
            texts = pl.concat([name_entities(columns, fields), shortened_column(columns[item])])
            named = pl.DataFrame({"hash": np.append(entities, items), "name": texts})
            names = _distinct([names, named], "hash")
            start += batch.height
        return cls(_distinct(firsts, "entity", "item"), names)


@dataclass(frozen=True)
class Visits:
    """The entity-by-item matrix in compressed sparse row (CSR) form. Each entity's visits are in order."""

    entities: pl.Series
    items: pl.Series
    """The hashes of the matrix's rows and columns."""
    starts: Integers
    """Where each entity's visits start, and where the last one's end."""
    visited: Integers
    """Each visit's position in `items`."""
    history_rows: Integers
    """Each visit's row in history."""

    @classmethod
    def of(cls, firsts: pl.DataFrame) -> Self:
        """Past the limits, keeps the most widely used items, and the entities latest to try a new one."""
        items = firsts["item"].value_counts().sort("count", "item", descending=True)["item"].head(_MOST_ITEMS)
        entities = firsts["entity"].reverse().unique(maintain_order=True).head(SHIPPED_ENTITIES)
        kept = (
            firsts.join(items.to_frame().with_row_index("visited"), "item")
            .filter(pl.col("entity").is_in(entities.implode()))
            .sort("entity", "place")
        )
        sizes, entities = kept["entity"].rle().struct.unnest()
        starts = np.append(0, sizes.to_numpy().cumsum(dtype=np.int64))
        visited = kept["visited"].to_numpy().astype(np.int64)
        return cls(entities, items, starts, visited, kept["place"].to_numpy())

    @cached_property
    def sizes(self) -> Integers:
        return np.diff(self.starts)

    @property
    def matrix(self) -> csr_array:
        ones = np.ones(len(self.visited), np.float32)
        return csr_array((ones, self.visited, self.starts), shape=(len(self.entities), len(self.items)))


def _distinct(parts: list[pl.DataFrame], *keys: str) -> pl.DataFrame:
    return pl.concat(parts).unique(keys, keep="first", maintain_order=True)
