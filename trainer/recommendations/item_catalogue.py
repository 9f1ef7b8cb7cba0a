"""What `recommend` needs beyond the model: names, and who has had what. The service never reads it."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from stream_detector.errors import UserError
from trainer.recommendations.visits import Log, Visits

_FILES = ("entities.parquet", "items.parquet")
_DECAY_SHARE, _LEAST_WEIGHT = 0.06, 0.01
"""A visit adds `exp(-age / 0.06) + 0.01` to its item's popularity, where its age is the share of all first
visits that came after it."""


@dataclass(frozen=True)
class Catalogue:
    """The rows of each table match those of the model's embeddings."""

    entities: pl.DataFrame
    """`name`, and the positions of the items that it `had`."""
    items: pl.DataFrame
    """`name` and `popularity`."""

    @classmethod
    def of(cls, log: Log, visits: Visits, timed: bool) -> Self:
        """With times, recent visits weigh more in popularity, since fashions and seasons pass."""
        ages = 1 - visits.history_rows.argsort().argsort() / len(visits.history_rows)
        weights = np.exp(-ages / _DECAY_SHARE) + _LEAST_WEIGHT if timed else np.ones(len(ages))
        owners = np.repeat(np.arange(len(visits.entities)), visits.sizes)
        had = pl.DataFrame({"owner": owners, "had": visits.visited.astype(np.int32)})
        entities = _named(visits.entities, log.names)
        items = _named(visits.items, log.names)
        return cls(
            entities.with_columns(had.group_by("owner", maintain_order=True).agg("had")["had"]),
            items.with_columns(popularity=np.bincount(visits.visited, weights, items.height) + _LEAST_WEIGHT),
        )

    @classmethod
    def read(cls, version: Path) -> Self:
        try:
            return cls(*(pl.read_parquet((version / name).read_bytes()) for name in _FILES))
        except (FileNotFoundError, pl.exceptions.PolarsError):
            raise UserError(
                f"the Parquet files in {version} are missing or damaged; copy them too, or train again"
            ) from None

    def files(self) -> dict[str, bytes]:
        return dict(zip(_FILES, map(_parquet, (self.entities, self.items)), strict=True))


def _named(hashes: pl.Series, names: pl.DataFrame) -> pl.DataFrame:
    return hashes.to_frame("hash").join(names, "hash", maintain_order="left").select("name")


def _parquet(table: pl.DataFrame) -> bytes:
    table.write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()
