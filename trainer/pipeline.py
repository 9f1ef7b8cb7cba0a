"""`train`: read history, fit, check and publish."""

from pathlib import Path
from typing import Any

import polars as pl
from threadpoolctl import threadpool_limits

from stream_detector.detection.privacy import redactor
from stream_detector.errors import UserError
from stream_detector.events.names import match
from stream_detector.events.source import Readable, Source, open_source
from stream_detector.model import folder
from stream_detector.settings.options import TrainingOptions
from stream_detector.settings.training import Roles
from trainer.checks import check
from trainer.fitting.fit_model import fit
from trainer.fitting.fit_network import Progress
from trainer.history.inference import Inference, infer
from trainer.history.normal_events import Exclusions, History, sample_runs
from trainer.retraining.anomalous_ids import AnomalousIds
from trainer.retraining.inheritance import Predecessor, StoredSettings, settings_to_record
from trainer.retraining.review import CannotJudgeError, Review
from trainer.summary import Summary, strangest_rows


def train(
    history: Readable, model: Path | str, *, progress: Progress | None = None, **settings: Any
) -> Summary:
    """Fit on `history` (paths, a polars table or dicts) and publish a new version in the folder `model`.

    The settings are those of the command, such as `kind="sensors"` or `alert_rate=0.01`. Those not given are
    inherited from the folder's model.
    """
    place, progress = Path(model), progress or (lambda stage, done: None)
    predecessor = Predecessor.in_folder(place)
    options, inherited = predecessor.options(settings), predecessor.inherited(settings)
    roles = Roles(**{name: getattr(options, name) for name in Roles.model_fields})
    source, redact = open_source(history, options), redactor(options)
    ids = AnomalousIds(Path(options.anomalous_ids), options) if options.anomalous_ids else None

    with threadpool_limits(1):  # the matrices are small: more threads add little, and stall on a busy machine
        progress("Reading", 0)
        inference = _infer(sample_runs(source), roles, options, predecessor.stored)
        review, why_not_compared = _review(predecessor, source, inference, options)
        exclusions = _exclusions(roles, ids)
        exclusions |= review.exclusions(exclusions) if review else {}
        batches = map(redact, source.events(inference.schema))
        normal = History(batches, inference, roles, exclusions, options.seed)
        matched_ids = ids.matched() if ids else None

        result = fit(normal, inference.skipped, options, progress)
        new = result.model.model_copy(update={"settings": settings_to_record(options)})
        progress("Checking", 0)
        check(result, normal)
        comparison, objections = review.compare(new, normal) if review else (None, [])
        strangest = strangest_rows(new, result.sampled, result.source_rows)
    return Summary(
        model=folder.publish(place, new, result.attachments, live=not options.candidate),
        left_out=dict(normal.left_out),
        strangest=strangest,
        comparison=comparison,
        why_not_compared=why_not_compared,
        objections=objections,
        inherited=inherited,
        span=normal.span,
        matched_ids=matched_ids,
    )


def _infer(
    sample: pl.DataFrame, roles: Roles, options: TrainingOptions, before: StoredSettings | None
) -> Inference:
    if before and not sample.is_empty():
        sample, roles = _allow_absent(sample, roles, before.roles)
    return infer(sample, roles, options, before.redaction.fields if before and before.redaction else ())


def _allow_absent(sample: pl.DataFrame, roles: Roles, before: Roles) -> tuple[pl.DataFrame, Roles]:
    """Add empty columns for the optional fields that the current model knows and this history lacks.

    They are not typing mistakes: a topic seldom has the label that the first history had.
    """
    known = {before.id, before.label, *before.ignore, *before.categorical}
    named = dict.fromkeys((roles.id, roles.label, *roles.ignore, *roles.categorical))
    absent = [name for name in named if name and name in known and not match([name], sample.columns)]
    categorical = [name for name in roles.categorical if name not in absent]
    empty = [pl.lit(None, pl.String).alias(name) for name in absent]
    return sample.with_columns(empty), roles.model_copy(update={"categorical": categorical})


def _review(
    predecessor: Predecessor, source: Source, inference: Inference, options: TrainingOptions
) -> tuple[Review | None, str | None]:
    """The current model's review of this history, or else the reason that it can give none."""
    if not predecessor.model:
        return None, predecessor.damage
    try:
        return Review(predecessor.model, source, inference, options), None
    except CannotJudgeError as reason:
        if options.replace or options.accept_shift or options.candidate:
            return None, str(reason)
        raise UserError(
            f"nothing was published, since the current model cannot judge this history: {reason};"
            " add --accept-shift if the events have changed for good, or --replace if they are other ones"
        ) from None


def _exclusions(roles: Roles, ids: AnomalousIds | None) -> Exclusions:
    exclusions: Exclusions = {}
    if ids:  # first, so that an id counts as matched though its event is labelled too
        exclusions["judged anomalous"] = ids.rows
    if label := roles.label:
        exclusions["labelled anomalous"] = lambda columns: columns[label].fill_null(False)
    if roles.entity and roles.time:
        nameless = pl.all_horizontal(pl.col(field).is_null() for field in (*roles.entity, roles.time))
        reason = "with no entity and no time, such as a row of totals"
        exclusions[reason] = lambda columns: columns.select(nameless).to_series()
    return exclusions
