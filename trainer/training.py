"""`train`: read history, fit, check and publish."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from stream_detector.arrays import Flags
from stream_detector.detection.detector import Detector
from stream_detector.detection.privacy import redactor
from stream_detector.events.batch import Events
from stream_detector.events.redaction import is_redacted
from stream_detector.events.source import Readable, Source, open_source
from stream_detector.model import folder
from stream_detector.model.model import Model
from stream_detector.settings.detection import DetectionSettings
from stream_detector.settings.options import TrainingOptions, checked
from stream_detector.settings.training import Roles
from trainer.checks import check
from trainer.fitting import fit
from trainer.history import Exclusion, History, sample_runs
from trainer.inference import Inference, infer
from trainer.network import Progress
from trainer.retraining import Verdict, in_lasting_incidents, judge, judged_anomalous, predecessor
from trainer.summary import Comparison, Summary, strangest_rows


def train(
    history: Readable, model: Path | str, *, progress: Progress | None = None, **settings: Any
) -> Summary:
    """Fit on `history` (paths, a polars table or dicts) and publish a new version in the folder `model`.

    The settings are those of the command, such as `kind="sensors"` or `alert_rate=0.01`.
    """
    options, place = checked(TrainingOptions, settings), Path(model)
    progress = progress or (lambda stage, done: None)
    source, redact = open_source(history, options), redactor(options)

    progress("Reading", 0)
    roles, inference = _infer(source, options)
    current, uncompared = predecessor(place, inference, roles, options)
    before = _judge(current, source, options) if current else None

    def read() -> Iterator[Events]:
        return map(redact, source.events(inference.schema))

    normal = History(read, inference, roles, _exclusions(roles, options, before), options.seed)
    with threadpool_limits(1):  # the matrices are small: more threads add little, and stall on a busy machine
        result = fit(normal, inference.skipped, options, progress)
        check(result)
        strangest = strangest_rows(result.model, result.sampled, result.places)
    comparison = _compare(current, before, result.model, source, options) if current and before else None
    return Summary(
        folder.publish(place, result.model, result.attachments),
        normal.left_out,
        strangest,
        comparison,
        uncompared,
    )


def _infer(source: Source, options: TrainingOptions) -> tuple[Roles, Inference]:
    sample = sample_runs(source)
    roles = Roles(**{name: getattr(options, name) for name in Roles.model_fields})
    inference = infer(sample, roles, options)
    if hidden := [field for field in inference.measured if is_redacted(field, options.redact)]:
        inference = infer(
            sample, roles.model_copy(update={"categorical": roles.categorical + hidden}), options
        )
    return roles, inference


def _judge(model: Model, source: Source, options: TrainingOptions) -> Verdict:
    detector = Detector(model, DetectionSettings(redact_key=options.redact_key))
    return judge(detector, source.events(model.schema))


def _exclusions(roles: Roles, options: TrainingOptions, before: Verdict | None) -> list[Exclusion]:
    exclusions = []
    if label := roles.label:
        exclusions.append(
            Exclusion(
                "labelled anomalous", lambda events, _: events.columns[label].fill_null(False).to_numpy()
            )
        )
    if roles.entity and roles.time:
        exclusions.append(_without(*roles.entity, roles.time))
    if options.anomalous_ids:
        exclusions.append(judged_anomalous(Path(options.anomalous_ids), roles))
    if before and not options.accept_shift:
        exclusions.append(in_lasting_incidents(before, roles))
    return exclusions


def _without(*fields: str) -> Exclusion:
    def rows(events: Events, _: int) -> Flags:
        return np.asarray(np.all([events.columns[field].is_null().to_numpy() for field in fields], axis=0))

    return Exclusion("with no entity and no time, such as a row of totals", rows)


def _compare(
    current: Model, before: Verdict, new: Model, source: Source, options: TrainingOptions
) -> Comparison:
    after = _judge(new, source, options)
    return Comparison(
        previous=current.id,
        events=after.events,
        flagged_before=len(before.flagged),
        flagged_now=len(after.flagged),
        flagged_by_both=len(np.intersect1d(before.flagged, after.flagged)),
        roles_changed=[
            name for name in Roles.model_fields if getattr(current.roles, name) != getattr(new.roles, name)
        ],
        fields_added=[field for field in new.schema.fields if field not in current.schema.fields],
        fields_removed=[field for field in current.schema.fields if field not in new.schema.fields],
    )
