"""Keep a bounded number of a stream's events, each with all that is needed to explain its score."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from stream_detector.arrays import Flags, Floats, Integers
from stream_detector.detection.explanation import Explanation
from stream_detector.features.encoder import Encoded, clipped
from stream_detector.model.scorer import ScoreParts


@dataclass(frozen=True)
class Selection:
    facts: pl.DataFrame
    """A row per event, with the columns of `ReportData.alerts`. Some are null if it was not flagged."""
    events: Explanation

    def __len__(self) -> int:
        return self.facts.height

    @property
    def flagged(self) -> Flags:
        return self.facts["flagged"].to_numpy()

    @property
    def inputs(self) -> Floats:
        return clipped(self.events.encoded.inputs)

    def take(self, rows: Integers) -> Self:
        return type(self)(self.facts[rows], self.events.take(rows))

    def joined(self, other: Self) -> Self:
        first, second = self.events, other.events
        events = Explanation(
            first.model,
            pl.concat([first.columns, second.columns], rechunk=True),
            Encoded._make(map(np.concatenate, zip(first.encoded, second.encoded, strict=True))),
            {name: np.concatenate([notes, second.notes[name]]) for name, notes in first.notes.items()},
            ScoreParts._make(map(np.concatenate, zip(first.parts, second.parts, strict=True))),
        )
        return type(self)(pl.concat([self.facts, other.facts], rechunk=True), events)


class TopEvents:
    """Keeps the `size` events of highest `rank`, highest first, and only one for each value of `distinct`."""

    kept: Selection

    def __init__(self, size: int, rank: pl.Expr, distinct: pl.Expr | None = None) -> None:
        self._size, self._rank, self._distinct = size, rank, distinct
        self._started = False

    def offer(self, events: Selection) -> None:
        best = self._best(events)
        self.kept = self._best(self.kept.joined(best)) if self._started else best
        self._started = True

    def _best(self, events: Selection) -> Selection:
        """An event whose rank is null is never kept."""
        ranked = (
            events.facts.with_row_index("position")
            .filter(self._rank.is_not_null())
            .sort(self._rank, descending=True, maintain_order=True)
        )
        if self._distinct is not None:
            ranked = ranked.filter(self._distinct.is_first_distinct())
        return events.take(ranked["position"].head(self._size).to_numpy())
