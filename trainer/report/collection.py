"""Score the events in one pass, and keep what the report shows."""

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
from trainer.report.formatting import field_label
from trainer.report.selection import Selection, TopEvents

RATIO = pl.col("score") / pl.col("threshold")
_SAMPLED_EVENTS, _SAMPLED_CELLS, _SAMPLED_ALERTS, _STRANGEST = 8000, 4_000_000, 500, 6
_ALERT_FACTS = pl.Schema(
    {
        "incident": pl.String(),
        "entity": pl.String(),
        "field": pl.String(),
        "severity": pl.Enum(SEVERITIES),
        "event_field": pl.String(),
        "channel": pl.String(),
        "offset": pl.Int64(),
    }
)


@dataclass(frozen=True)
class ReportData:
    model: Model
    schema: Schema
    """What the events were read with: the model's fields, the label and the field to colour by."""
    alert_rate: float
    label: str | None
    """The label field, if any event has it."""
    color_by: str | None
    scored: pl.DataFrame
    """Every event's `row`, `partition`, `score`, `threshold`, `flagged`, `time` and `label`."""
    alerts: pl.DataFrame
    """The flagged events among them, with their `incident`, `entity`, `field`, `severity` and `offset`.

    `field` is the first reason as it is shown, which is made of `channel` and `event_field`.
    """
    rejected: Counter[str]
    """How many events were rejected for each cause."""
    sample: Selection
    """A uniform random sample of all events, in random order."""
    flagged_sample: Selection
    strangest: Selection
    """The highest scores, and for variety the highest for each first reason."""
    health: list[FieldHealth]
    """As of the last events."""


def collect(source: Source, model: Model, label: str | None, options: ReportOptions) -> ReportData:
    detector, random = Detector(model, options), np.random.default_rng(options.seed)
    schema = with_label(model, label) if label else model.schema
    schema, color_by = _with_field(schema, options.color_by) if options.color_by else (schema, None)
    label_field = label or model.roles.label

    # Reservoir sampling: each event gets a random key, and those with the highest keys are kept.
    size = min(_SAMPLED_EVENTS, _SAMPLED_CELLS // len(model.columns.names))
    sample = TopEvents(size, pl.col("random_key"))
    flagged_sample = TopEvents(_SAMPLED_ALERTS, pl.when("flagged").then("random_key"))
    # Keep one event per incident, or a lasting fault would fill the list. Records with no entity are exempt,
    # since they share an incident only by chance.
    related = model.roles.entity or model.roles.kind == "sensors"
    strangest = TopEvents(_STRANGEST, RATIO, pl.coalesce("incident", "row") if related else None)
    worst_by_field = TopEvents(_STRANGEST, pl.when("flagged").then(RATIO), pl.col("field"))

    scored, alerts, seen, present_fields = [], [], 0, set[str]()
    rejected: Counter[str] = Counter()
    for verdicts in map(detector.detect, source.events(schema)):
        rejected.update(map(str, verdicts.events.rejected.values()))
        if events := verdicts.explanation:
            facts = _facts(verdicts, events.columns, seen, model.roles.time, label_field)
            scored.append(facts)
            alerts.append(facts.filter("flagged").hstack(_alert_facts(verdicts)))
            facts = facts.join(alerts[-1].select("row", *_ALERT_FACTS), "row", "left", maintain_order="left")
            batch = Selection(facts.with_columns(random_key=random.random(facts.height)), events)
            for top in (sample, flagged_sample, strangest, worst_by_field):
                top.offer(batch)
            present_fields |= {
                field for field in (label_field, color_by) if field and events.columns[field].count()
            }
        seen += len(verdicts.events)

    if not scored:
        cause = f"every event was rejected, most for {rejected.most_common(1)[0][0]}" if seen else None
        raise UserError(f"{cause or 'there are no events'}; give events like those of the model's history")
    for flag, field in (("--label", label), ("--color-by", color_by)):
        if field and field not in present_fields:
            raise UserError(f"{flag} names {field!r}, which no event has; check its spelling")
    return ReportData(
        model=model,
        schema=schema,
        alert_rate=detector.alert_rate,
        label=label_field if label_field in present_fields else None,
        color_by=color_by,
        scored=pl.concat(scored),
        alerts=pl.concat(alerts),
        rejected=rejected,
        sample=sample.kept,
        flagged_sample=flagged_sample.kept,
        strangest=_union(strangest.kept, worst_by_field.kept),
        health=detector.health().fields,
    )


def _union(first: Selection, second: Selection) -> Selection:
    both = TopEvents(len(first) + len(second), RATIO, pl.col("row"))
    both.offer(first.joined(second))
    return both.kept


def _with_field(schema: Schema, name: str) -> tuple[Schema, str]:
    """A schema that reads the field, and the field's name in it.

    One that the model lacks is added as optional text, so that it rejects no event and can be redacted.
    """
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
    offsets = verdicts.events.offsets[verdicts.flagged].tolist()
    rows = [
        (
            flag.incident.id,
            flag.entity,
            field_label(flag.field, name),
            flag.severity,
            flag.field,
            name,
            offset,
        )
        for flag, name, offset in zip(verdicts.flags, channels, offsets, strict=True)
    ]
    return pl.DataFrame(rows, _ALERT_FACTS, orient="row")
