"""One pass of a detector over events, keeping what the report shows."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl

from stream_detector.detection.alert import SEVERITIES
from stream_detector.detection.detector import Detector
from stream_detector.detection.health import FieldHealth
from stream_detector.detection.verdicts import Verdicts
from stream_detector.errors import UserError
from stream_detector.events.names import match
from stream_detector.events.schema import FieldType, Schema
from stream_detector.events.source import Source
from stream_detector.model.model import Model
from stream_detector.settings.options import ReportOptions
from trainer.evaluation import with_label
from trainer.report.selection import Selection, Shortlist
from trainer.report.wording import subject

RATIO = pl.col("score") / pl.col("threshold")
_SAMPLED_EVENTS, _SAMPLED_CELLS, _SAMPLED_ALERTS, _STRANGEST = 8000, 4_000_000, 500, 6
_ALERT_FACTS = pl.Schema(
    {"incident": pl.String(), "entity": pl.String(), "field": pl.String(), "severity": pl.Enum(SEVERITIES)}
)


@dataclass(frozen=True)
class Survey:
    model: Model
    alert_rate: float
    label: str | None
    """These two are fields that the events do have."""
    color_by: str | None
    scored: pl.DataFrame
    """The only thing kept of every event: its `row`, `partition`, `time`, `label` and verdict."""
    alerts: pl.DataFrame
    """The flagged events among them, with their `incident`, `entity`, `field` and `severity`."""
    rejected: Counter[str]
    sample: Selection
    """Drawn evenly from all events, in random order."""
    flagged_sample: Selection
    strangest: Selection
    """The very strangest, and the worst for each first reason, since the very strangest tend to be alike."""
    health: list[FieldHealth]
    """As of the last events."""


def take_survey(source: Source, model: Model, label: str | None, options: ReportOptions) -> Survey:
    detector, random = Detector(model, options), np.random.default_rng(options.seed)
    schema = with_label(model, label) if label else model.schema
    schema, color_by = _with_field(schema, options.color_by) if options.color_by else (schema, None)
    label_field = label or model.roles.label

    size = min(_SAMPLED_EVENTS, _SAMPLED_CELLS // len(model.columns.names))
    sample = Shortlist(size, pl.col("lot"))
    flagged_sample = Shortlist(_SAMPLED_ALERTS, pl.when("flagged").then("lot"))
    # One lasting fault would fill the list. But events with no entity share an incident only by chance.
    related = model.roles.entity or model.roles.kind == "sensors"
    strangest = Shortlist(_STRANGEST, RATIO, pl.coalesce("incident", "row") if related else None)
    worst_by_field = Shortlist(_STRANGEST, pl.when("flagged").then(RATIO), pl.col("field"))

    scored, alerts, seen, filled = [], [], 0, set[str]()
    rejected: Counter[str] = Counter()
    for verdicts in map(detector.detect, source.events(schema)):
        rejected.update(map(str, verdicts.events.rejected.values()))
        if events := verdicts.explanation:
            facts = _facts(verdicts, events.columns, seen, model.roles.time, label_field)
            scored.append(facts)
            alerts.append(facts.filter("flagged").hstack(_alert_facts(verdicts)))
            facts = facts.join(alerts[-1].select("row", *_ALERT_FACTS), "row", "left", maintain_order="left")
            batch = Selection(facts.with_columns(lot=random.random(facts.height)), events)
            for shortlist in (sample, flagged_sample, strangest, worst_by_field):
                shortlist.offer(batch)
            filled |= {field for field in (label_field, color_by) if field and events.columns[field].count()}
        seen += len(verdicts.events)

    if not scored:
        cause = f"every event was rejected, most for {rejected.most_common(1)[0][0]}" if seen else None
        raise UserError(f"{cause or 'there are no events'}; give events like those of the model's history")
    for flag, field in (("--label", label), ("--color-by", color_by)):
        if field and field not in filled:
            raise UserError(f"{flag} names {field!r}, which no event has; check its spelling")
    return Survey(
        model=model,
        alert_rate=detector.alert_rate,
        label=label_field if label_field in filled else None,
        color_by=color_by,
        scored=pl.concat(scored),
        alerts=pl.concat(alerts),
        rejected=rejected,
        sample=sample.kept,
        flagged_sample=flagged_sample.kept,
        strangest=_together(strangest.kept, worst_by_field.kept),
        health=detector.health().fields,
    )


def _together(first: Selection, second: Selection) -> Selection:
    both = Shortlist(len(first) + len(second), RATIO, pl.col("row"))
    both.offer(first.joined(second))
    return both.kept


def _with_field(schema: Schema, name: str) -> tuple[Schema, str]:
    """A field that the model does not read is optional text, so it rejects no event and can be redacted."""
    if known := match([name], schema.fields).get(name):
        return schema, known
    more = {"fields": {**schema.fields, name: FieldType.CATEGORY}, "optional": (*schema.optional, name)}
    return schema.model_copy(update=more), name


def _facts(
    verdicts: Verdicts, columns: pl.DataFrame, seen: int, time: str | None, label: str | None
) -> pl.DataFrame:
    rows = np.flatnonzero(verdicts.scored)
    return pl.DataFrame(
        {
            "row": rows + seen + 1,
            "partition": verdicts.events.partitions[rows].astype(np.int32),
            "score": verdicts.scores[rows],
            "threshold": verdicts.thresholds[rows],
            "flagged": verdicts.flagged[rows],
        }
    ).with_columns(
        time=columns[time] if time else pl.lit(None, pl.Int64),
        label=columns[label].fill_null(False) if label else False,
    )


def _alert_facts(verdicts: Verdicts) -> pl.DataFrame:
    flagged = verdicts.explanation_of_flagged
    channel = flagged.model.roles.channel
    channels = flagged.columns[channel].to_list() if channel else [None] * len(verdicts.flags)
    rows = [
        (flag.incident.id, flag.entity, subject(flag.field, its_channel), flag.severity)
        for flag, its_channel in zip(verdicts.flags, channels, strict=True)
    ]
    return pl.DataFrame(rows, _ALERT_FACTS, orient="row")
