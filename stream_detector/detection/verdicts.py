"""What a detector makes of a batch of events."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from stream_detector.arrays import Flags, Floats
from stream_detector.detection.alert import Alert, Incident, Severity, Source
from stream_detector.detection.explanation import Explanation
from stream_detector.detection.stream import Stream, instant
from stream_detector.events.batch import Events

_ALERTS_AT_ONCE = 1000


class Flag(NamedTuple):
    """What is settled about a flagged event at once. Its reasons are worked out only if asked for."""

    id: str
    entity: str | None
    time: int | None
    field: str
    severity: Severity
    incident: Incident


@dataclass
class Verdicts:
    events: Events
    """Redacted."""
    scores: Floats
    thresholds: Floats
    """One of each per event, and NaN for a rejected one."""
    explanation: Explanation | None
    """Of the scored events, if there are any."""
    stream: Stream
    flags: Sequence[Flag] = ()
    """One per flagged event."""

    @cached_property
    def flagged(self) -> Flags:
        return self.scores > self.thresholds

    @property
    def scored(self) -> Flags:
        return ~np.isnan(self.scores)

    @cached_property
    def explanation_of_flagged(self) -> Explanation:
        assert self.explanation
        return self.explanation.take(np.flatnonzero(self.flagged[self.scored]))

    def alerts(self) -> list[Alert]:
        return [alert for part in self.alerts_in_parts() for alert in part]

    def alerts_in_parts(self) -> Iterator[list[Alert]]:
        """An alert takes far more memory than its event, so a flood of them is not built at once."""
        if len(self.flags) > _ALERTS_AT_ONCE:
            for start in range(0, len(self.flags), _ALERTS_AT_ONCE):
                part = slice(start, start + _ALERTS_AT_ONCE)
                yield self._alerts(part, self.explanation_of_flagged.take(np.arange(len(self.flags))[part]))
        elif self.flags:  # the whole explanation has its shares worked out already
            yield self._alerts(slice(None), self.explanation_of_flagged)

    def _alerts(self, part: slice, explanation: Explanation) -> list[Alert]:
        events, model, rows = self.events, explanation.model, np.flatnonzero(self.flagged)[part]
        ids = events.columns[model.roles.id][rows].to_list() if model.roles.id else [None] * len(rows)
        reasons = explanation.reasons()
        return [
            Alert(
                id=flag.id,
                kind="anomaly",
                group=self.stream.group,
                event_id=event_id,
                entity=flag.entity,
                time=instant(flag.time),
                source=Source(
                    topic=self.stream.topic,
                    partition=int(events.partitions[row]),
                    offset=int(events.offsets[row]),
                ),
                score=self.scores[row],
                threshold=self.thresholds[row],
                severity=flag.severity,
                model=model.id,
                incident=flag.incident,
                reasons=its_reasons,
                event=original,
            )
            for row, flag, event_id, its_reasons, original in zip(
                rows.tolist(), self.flags[part], ids, reasons, events.originals(rows.tolist()), strict=True
            )
        ]

    def table(self) -> pl.DataFrame:
        """A row per event, as `score` writes it."""

        def text(name: str, rows: list[int], values: list[str]) -> pl.Series:
            column = pl.repeat(None, len(self.events), dtype=pl.String, eager=True).alias(name)
            return column.scatter(rows, values) if rows else column

        rejected = sorted(self.events.rejected)
        return pl.DataFrame(
            [
                pl.Series("score", self.scores, nan_to_null=True),
                pl.Series("threshold", self.thresholds, nan_to_null=True),
                pl.Series("flagged", self.flagged),
                text("top_field", np.flatnonzero(self.flagged).tolist(), [flag.field for flag in self.flags]),
                text("error", rejected, [str(self.events.rejected[row]) for row in rejected]),
            ]
        )
