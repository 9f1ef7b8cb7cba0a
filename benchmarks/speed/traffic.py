"""Seeded events: an id, a time, a customer, a category and some related numbers."""

import io
import json
from collections.abc import Iterator
from dataclasses import dataclass

import fastavro
import numpy as np
import polars as pl

_START = 1_790_000_000_000
_CATEGORIES = ["food", "fuel", "home", "travel", "web"]


@dataclass(frozen=True)
class Traffic:
    """With the defaults, an event is about 220 bytes of JSON."""

    numbers: int = 12
    customers: int = 100_000
    in_turn: bool = False
    """Each customer reports regularly, as a sensor does."""
    broken: float = 0.0
    anomalous: float = 0.0
    avro: bool = False

    def table(self, rows: int, first: int = 0) -> pl.DataFrame:
        """Rows from `first` on. History comes first, so that live events continue it."""
        mixing = np.random.default_rng(0).normal(size=(4, self.numbers))
        random, places = np.random.default_rng([1, first]), np.arange(first, first + rows)
        values = (
            50 + 5 * random.normal(size=(rows, 4)) @ mixing + 3 * random.normal(size=(rows, self.numbers))
        )
        values[random.random(rows) < self.anomalous, 0] += 200
        customers = places % self.customers if self.in_turn else random.integers(self.customers, size=rows)
        labels = pl.DataFrame({"id": places, "time": _START + places * 100, "customer": customers}).select(
            id=pl.format("t-{}", "id"),
            time=pl.col("time").cast(pl.Datetime("ms")).dt.strftime("%Y-%m-%dT%H:%M:%S%.3fZ"),
            customer=pl.format("c-{}", "customer"),
            category=pl.Series(_CATEGORIES).gather(random.integers(len(_CATEGORIES), size=rows)),
        )
        return labels.hstack(pl.DataFrame(values.round(2), [f"v{at}" for at in range(self.numbers)]))

    def tables(self, rows: int, first: int = 0) -> Iterator[pl.DataFrame]:
        step = 2_000_000 // (self.numbers + 4)
        return (self.table(min(step, rows - start), first + start) for start in range(0, rows, step))

    def records(self, rows: int, first: int) -> Iterator[tuple[str, bytes]]:
        """Keys and values."""
        for table in self.tables(rows, first):
            values = self._framed(table) if self.avro else table.write_ndjson().encode().splitlines()
            for row in np.flatnonzero(np.random.default_rng(2).random(table.height) < self.broken):
                values[row] = values[row][:-20]
            yield from zip(table["customer"], values, strict=True)

    @property
    def avro_schema(self) -> str:
        types = {
            name: "double" if dtype.is_float() else "string" for name, dtype in self.table(1).schema.items()
        }
        fields = [{"name": name, "type": its_type} for name, its_type in types.items()]
        return json.dumps({"type": "record", "name": "Event", "fields": fields})

    def _framed(self, table: pl.DataFrame) -> list[bytes]:
        schema, values = fastavro.parse_schema(json.loads(self.avro_schema)), []
        for event in table.iter_rows(named=True):
            fastavro.schemaless_writer(body := io.BytesIO(), schema, event)
            values.append(b"\0\0\0\0\1" + body.getvalue())
        return values
