"""What a detector makes of a batch of events."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from stream_detector.arrays import Flags, Floats, Integers
from stream_detector.detection.alert import Alert, Incident, Severity, Source
from stream_detector.detection.explanation import Explanation
from stream_detector.detection.privacy import concealed
from stream_detector.detection.stream import Stream, instant
from stream_detector.events.batch import Events
from stream_detector.features.hashing import name_entities
from stream_detector.settings.training import Roles

_ALERTS_AT_ONCE = 1000
_ONE_BAD_VALUE = ("invalid_number", "invalid_boolean", "invalid_category", "invalid_time")
"""Rejections after which the other fields have been read. After any other, the columns hold anything."""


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
    roles: Roles
    unread_secrets: bool
    """Whether the model was not trained to hide some redacted field, whose value a column may then hold."""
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
        alerts = [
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
        return concealed(alerts, events, rows.tolist())

    def table(self) -> pl.DataFrame:
        """A row per event, as `score` writes it. New columns go last, since programs may count them."""
        rejected, flagged = sorted(self.events.rejected), np.flatnonzero(self.flagged)
        return pl.DataFrame(
            [
                pl.Series("score", self.scores, nan_to_null=True),
                pl.Series("threshold", self.thresholds, nan_to_null=True),
                pl.Series("flagged", self.flagged),
                self._top_fields(),
                self._text("error", rejected, [str(self.events.rejected[row]) for row in rejected]),
                *self._identities(),
                self._text("incident", flagged, [flag.incident.id for flag in self.flags]),
            ]
        )

    def _top_fields(self) -> pl.Series:
        fields = self.explanation.top_fields() if self.explanation else pl.Series(dtype=pl.String)
        column = self._text("top_field", np.flatnonzero(self.scored), fields)
        if self.flags:  # rounding varies with the batch, and must not make the table contradict an alert
            column.scatter(np.flatnonzero(self.flagged), [flag.field for flag in self.flags])
        return column

    def _identities(self) -> list[pl.Series]:
        """The `id`, `entity` and `time` of each event, for those roles that the model has."""
        roles, columns = self.roles, self.events.columns
        identities = []
        if roles.id:
            identities.append(columns[roles.id].alias("id"))
        if roles.entity:
            identities.append(name_entities(columns, roles.entity).alias("entity"))
        if identities and self.unread_secrets:
            identities = self._concealed(identities)
        if roles.time:
            identities.append(columns[roles.time].cast(pl.Datetime("us", "UTC")).alias("time"))
        # A bad value can mean that a row's cells have slipped, and put a redacted one in the clear.
        shown = () if self.events.conceal else _ONE_BAD_VALUE
        hidden = [row for row, why in self.events.rejected.items() if why.reason not in shown]
        return [column.scatter(hidden, None) for column in identities] if hidden else identities

    def _concealed(self, texts: list[pl.Series]) -> list[pl.Series]:
        """Slow, since it reads each whole event, but only that shows what must be hidden."""
        assert self.events.conceal
        rows = np.flatnonzero(self.scored)
        shown = [list(row) for row in pl.DataFrame(texts)[rows].iter_rows()]
        safe = self.events.conceal(rows.tolist(), shown)
        return [self._text(text.name, rows, [row[at] for row in safe]) for at, text in enumerate(texts)]

    def _text(self, name: str, rows: Integers | list[int], values: pl.Series | list[str]) -> pl.Series:
        """A column that has `values` in `rows`, and is null elsewhere."""
        if len(rows) == len(self.events):
            return pl.Series(name, values, pl.String)
        column = pl.repeat(None, len(self.events), dtype=pl.String, eager=True).alias(name)
        return column.scatter(rows, values) if len(rows) else column
