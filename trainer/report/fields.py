"""Each field: how the model uses it, what it holds in these events, and its part in the scores."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import polars as pl

from stream_detector.arrays import Floats
from stream_detector.events.limits import MODEL_FIELDS
from stream_detector.events.privacy.redaction import is_redacted
from stream_detector.events.schema import FieldType
from trainer.report.collection import ReportData
from trainer.report.formatting import field_label, share_text, time_text, value_text
from trainer.report.selection import Selection

_COMMON_VALUES, _COMMON_SHARE = 3, 0.02


@dataclass(frozen=True)
class FieldProfile:
    name: str
    type: FieldType
    use: str
    redacted: bool
    values: str
    missing: float


@dataclass(frozen=True)
class FieldError:
    field: str
    ordinary: float | None
    """The field's mean share of the score in unflagged events, or None if there are none."""
    flagged: float | None
    """The same in flagged events."""
    alerts: int
    """How many alerts have it as their first reason."""


def profiles(data: ReportData) -> list[FieldProfile]:
    model, columns = data.model, data.sample.events.columns
    uses = model.roles.by_field()
    hidden = model.redacted_fields
    found = [
        FieldProfile(
            name=field,
            type=field_type,
            use=uses.get(field, "measured"),
            redacted=is_redacted(field, hidden),
            values=_describe(columns[field].drop_nulls(), field_type, model.schema.time_zone),
            missing=columns[field].null_count() / columns.height,
        )
        for field, field_type in model.schema.fields.items()
        if field not in model.training.skipped
    ]
    return sorted(found, key=lambda profile: profile.use == "measured")


def errors(data: ReportData) -> list[FieldError]:
    """For each field that has a part in any score, the largest part first."""
    ordinary = _mean_shares(data.sample.take(np.flatnonzero(~data.sample.flagged)))
    flagged = _mean_shares(data.flagged_sample)
    first_reasons = dict(data.alerts["field"].value_counts().sort("field").iter_rows())
    found = [
        FieldError(
            field,
            ordinary.get(field, 0.0) if ordinary else None,
            flagged.get(field, 0.0) if flagged else None,
            first_reasons.get(field, 0),
        )
        for field in ordinary | flagged | first_reasons
    ]
    found.sort(key=lambda error: (error.flagged or 0, error.ordinary or 0), reverse=True)
    return found[:MODEL_FIELDS]


def commonest_first(values: pl.Series) -> pl.DataFrame:
    return values.alias("value").value_counts().sort("count", "value", descending=[True, False])


def _mean_shares(selection: Selection) -> dict[str, float]:
    if not len(selection):
        return {}
    events = selection.events
    channel, fields = events.model.roles.channel, events.model.columns.fields
    totals: defaultdict[str | None, Floats] = defaultdict(lambda: np.zeros(len(fields)))
    channels = events.columns[channel] if channel else [None] * len(selection)
    for name, shares in zip(channels, events.shares, strict=True):
        totals[name] += shares
    return {
        field_label(field, name): total / len(selection)
        for name, sums in totals.items()
        for field, total in zip(fields, sums.tolist(), strict=True)
        if total
    }


def _describe(values: pl.Series, field_type: FieldType, zone: str) -> str:
    if values.is_empty():
        return ""
    if field_type is FieldType.TIME:
        return f"{time_text(int(values.sort()[0]), zone)} to {time_text(int(values.sort()[-1]), zone)}"
    if field_type is FieldType.NUMBER:
        quantiles = np.quantile(values.to_numpy(), [0.01, 0.5, 0.99], method="nearest")
        low, middle, high = map(value_text, quantiles)
        return f"about {middle}" if low == high else f"about {middle}, mostly {low} to {high}"
    counts = commonest_first(values)
    common = counts.filter(pl.col("count") > max(_COMMON_SHARE * len(values), 1)).head(_COMMON_VALUES)
    listed = [
        f"{value_text(value, 24)} ({share_text(count / len(values))})" for value, count in common.iter_rows()
    ]
    if not listed:
        return f"{counts.height:,} distinct in {len(values):,}"
    others = counts.height - common.height
    return ", ".join(listed) + (f" and {others:,} more" if others else "")
