"""Run the signals over all of history, and keep a bounded random sample of their output."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from stream_detector.arrays import Flags, Hashes, Integers
from stream_detector.features.entities import Entities
from stream_detector.features.hashing import MISSING
from stream_detector.features.observed import Observed
from stream_detector.features.shortening import shortened_column
from stream_detector.features.values import as_text
from stream_detector.signals.observer import Observer
from stream_detector.signals.training_set import ROW
from trainer.history.normal_events import History

SHIPPED_ENTITIES = 1_000_000
"""The most entities whose state is stored with a model."""
_MOST_ROWS, _MOST_CELLS = 200_000, 12_000_000
"""Limits on the sample of fitted rows, and again on that of held-out rows."""
_MOST_VALUES = 500_000
"""The most distinct values that are counted for one category."""
_NAMED_VALUES = 200
"""Text is kept for this many of each batch's commonest values. The others are known only by their hashes."""


class ValueCounts:
    """How often each value of a category occurs, and the text of those that may prove common."""

    def __init__(self) -> None:
        self._parts: list[pl.DataFrame] = []
        self.names: dict[int, str] = {}

    def add(self, hashes: Hashes, column: pl.Series) -> None:
        values, first, counts = np.unique(hashes, return_index=True, return_counts=True)
        common = np.argsort(-counts)[:_NAMED_VALUES]
        self.names |= zip(
            values[common].tolist(), shortened_column(as_text(column.gather(first[common]))), strict=True
        )
        self._parts.append(pl.DataFrame({"hash": values, "count": counts}).filter(values != MISSING))
        if sum(map(len, self._parts)) > 2 * _MOST_VALUES:
            self._parts = [self.counts()]

    def counts(self) -> pl.DataFrame:
        """Commonest first. Past a limit, the rarest are forgotten."""
        summed = pl.concat(self._parts).group_by("hash").sum()
        return summed.sort("count", "hash", descending=True).head(_MOST_VALUES)


@dataclass(frozen=True)
class Sample:
    observed: Observed
    held_out: Flags
    source_rows: Integers
    """Each sampled row's number in the source."""

    # The rest describes all of history, not only the sample.
    value_counts: list[ValueCounts]
    missing: Integers
    """How many rows lack each watched field."""
    habits: Entities
    events_per_day: float | None


def take_sample(history: History, observer: Observer, held_out: Flags) -> Sample:
    width = sum(
        len(signal.measure_fields) + len(signal.surprise_fields) // 4 for signal in observer.signals.values()
    ) + len(observer.watched)
    chosen = _choose(held_out, min(_MOST_ROWS, _MOST_CELLS // width), np.random.default_rng(history.seed))
    table = observer.new_table(SHIPPED_ENTITIES)
    value_counts = [ValueCounts() for _ in observer.categories]
    missing = np.zeros(len(observer.watched), np.int64)
    parts, kept = [], []
    start = 0
    for columns in history.batches():
        observed, _ = observer.observe(columns, [(slice(0, columns.height), table)], accept_after=0.0)
        for counter, field, hashes in zip(
            value_counts, observer.categories, observed.categories.T, strict=True
        ):
            counter.add(hashes, columns[field])
        missing += observed.missing.sum(axis=0)
        rows = np.flatnonzero(chosen[start : start + columns.height])
        parts.append(observed.take(rows))
        kept.append(columns[[ROW, *filter(None, [history.roles.time])]][rows])
        start += columns.height
    sampled = pl.concat(kept)
    per_day = events_per_day(sampled[history.roles.time], history.rows) if history.roles.time else None
    source_rows = sampled[ROW].to_numpy()
    return Sample(
        Observed._make(map(np.concatenate, zip(*parts, strict=True))),
        held_out[chosen],
        source_rows,
        value_counts,
        missing,
        table.snapshot(),
        per_day,
    )


def events_per_day(times: pl.Series, events: int) -> float | None:
    """From the middle 98% of the times, so that a wrong clock does not stretch the span."""
    if times.count() < 2:
        return None
    first, last = np.quantile(times.drop_nulls().to_numpy(), [0.01, 0.99])
    return float(0.98 * events / (last - first) * 86_400e6) if last > first else None


def _choose(held_out: Flags, most: int, random: np.random.Generator) -> Flags:
    """Up to `most` held-out rows, and up to `most` of the others."""
    chosen = np.zeros(len(held_out), np.bool_)
    for side in (held_out, ~held_out):
        rows = np.flatnonzero(side)
        chosen[rows if len(rows) <= most else random.choice(rows, most, replace=False)] = True
    return chosen
