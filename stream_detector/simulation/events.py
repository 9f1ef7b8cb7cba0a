"""Turn simulated cards or pumps into events with an id, a time and a label."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import numpy as np
import polars as pl

from stream_detector.simulation.cards import Cards
from stream_detector.simulation.population import numbered
from stream_detector.simulation.pumps import Pumps

PRESENT = datetime(2026, 1, 5, tzinfo=UTC)
"""Where history ends and live events start. It is fixed so that a run can be repeated."""
HISTORY_SEEDS = (0, 1)
_POPULATIONS: dict[str, type[Cards | Pumps]] = {"transactions": Cards, "sensors": Pumps}


def simulate(kind: str, events: int, **options: Any) -> pl.DataFrame:
    """The events that `stream-detector simulate` writes, as one table. The options are those of `batches`."""
    return pl.concat(batches(kind, events, **options))


def batches(
    kind: str,
    events: int | None,
    *,
    anomalies: float = 0.0,
    seed: int = 0,
    entities: int | None = None,
    start: datetime | None = None,
) -> Iterator[pl.DataFrame]:
    """Without `start`, a finite run of a history seed ends at `PRESENT`, and any other starts there."""
    population = _POPULATIONS[kind](entities)
    first = (start or PRESENT).replace(tzinfo=(start or PRESENT).tzinfo or UTC).timestamp()
    if start is None and events and seed in HISTORY_SEEDS:
        first -= population.span(events)
    written = 0
    random = np.random.default_rng([seed, int(abs(first))])  # so a seed's history and live events differ
    for frame in population.batches(first, anomalies, random):
        frame = frame if events is None else frame.head(events - written)
        stamps = (pl.col("time") * 1000).cast(pl.Int64).cast(pl.Datetime("ms"))
        yield frame.select(
            numbered(f"{kind[0]}-{seed}-", np.arange(written, written + len(frame))).alias("id"),
            stamps.dt.to_string("%Y-%m-%dT%H:%M:%S%.3fZ"),
            pl.exclude("time", "anomaly_kind"),
            pl.col("anomaly_kind").is_not_null().alias("is_anomaly"),
            "anomaly_kind",
        )
        written += len(frame)
        if written == events:
            return
