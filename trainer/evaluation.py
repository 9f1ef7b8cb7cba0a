"""`evaluate`: a backtest on labelled events."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from pydantic import BaseModel
from sklearn.metrics import average_precision_score, roc_auc_score

from stream_detector.detection.detector import Detector
from stream_detector.detection.threshold import Threshold
from stream_detector.errors import UserError
from stream_detector.events.schema import FieldType, Schema
from stream_detector.events.source import Readable, open_source
from stream_detector.model.folder import load
from stream_detector.model.model import Model
from stream_detector.settings.options import ScoringOptions
from trainer.fitting.sampling import events_per_day
from trainer.paging import Paging, measure_paging, scored_events

ALERT_RATES = (0.0001, 0.001, 0.01, 0.05)


class Outcome(BaseModel):
    """What one alert rate would have caught and cost."""

    alert_rate: float
    alerts: int
    caught: int
    false_alerts: int
    precision: float | None
    recall: float
    false_alerts_per_day: float | None


class Backtest(BaseModel):
    """How well the scores match the labels, event by event."""

    events: int
    rejected: int
    anomalies: int
    auroc: float
    average_precision: float
    alert_rate: float
    """The one in use, which is among the outcomes."""
    outcomes: list[Outcome]


class Evaluation(Paging, Backtest):
    """The backtest, with the pages and faults at the alert rate in use."""


def evaluate(events: Readable, model: Path | str, label: str | None = None, **settings: Any) -> Evaluation:
    options = ScoringOptions.checked(settings)
    detector = Detector(load(model, options.version), options)
    label = label or detector.model.roles.label
    if not label:
        raise UserError("--label is required: the field that is true for anomalies")
    parts, rejected = [], 0
    for batch in open_source(events, options).events(with_label(detector.model, label)):
        parts.append(scored_events(detector.detect(batch), batch.columns[label]))
        rejected += len(batch.rejected)
    if not parts:
        raise UserError("there are no events to evaluate; give a file or a time range that has some")
    scored = pl.concat(parts)
    by_event = backtest(scored, detector.model, detector.alert_rate, rejected)
    return Evaluation(**dict(by_event), **dict(measure_paging(scored)))


def with_label(model: Model, label: str) -> Schema:
    schema = model.schema
    if label in schema.fields and label not in schema.optional:
        raise UserError(
            f"the model reads {label!r} as a field; train again with --label, so that it does not"
        )
    optional = tuple(field for field in schema.optional if field != label)
    return schema.model_copy(
        update={"fields": {**schema.fields, label: FieldType.BOOLEAN}, "optional": optional}
    )


def backtest(scored: pl.DataFrame, model: Model, alert_rate: float, rejected: int) -> Backtest:
    """`scored` has each event's `score`, `label`, `partition` and `time`, in order."""
    scores, labels, partitions = (scored[name].to_numpy() for name in ("score", "label", "partition"))
    if labels.all() or not labels.any():
        raise UserError(
            f"--label is true for {'every' if labels.any() else 'no'} readable event, and a backtest"
            " needs both kinds; write it as true and false, yes and no, or 1 and 0"
        )
    per_day = events_per_day(scored["time"], scored.height)

    def outcome(rate: float) -> Outcome:
        flagged = np.empty(len(scores), np.bool_)
        for partition in np.unique(partitions):
            rows = partitions == partition
            flagged[rows] = scores[rows] > Threshold(model.calibration, rate).follow(scores[rows])
        alerts, caught = int(flagged.sum()), int(flagged[labels].sum())
        return Outcome(
            alert_rate=rate,
            alerts=alerts,
            caught=caught,
            false_alerts=alerts - caught,
            precision=caught / alerts if alerts else None,
            recall=caught / labels.sum(),
            false_alerts_per_day=per_day and (alerts - caught) / len(scores) * per_day,
        )

    return Backtest(
        events=len(scores),
        rejected=rejected,
        anomalies=labels.sum(),
        auroc=roc_auc_score(labels, scores),
        average_precision=average_precision_score(labels, scores),
        alert_rate=alert_rate,
        outcomes=[outcome(rate) for rate in sorted({*ALERT_RATES, alert_rate})],
    )
