"""Use the current model in a retraining: to find what to leave out, and to check the new model."""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from stream_detector.arrays import Integers
from stream_detector.detection.privacy import redactor
from stream_detector.errors import UserError
from stream_detector.events.names import listing, match
from stream_detector.events.privacy.redaction import is_redacted
from stream_detector.events.schema import FieldType
from stream_detector.events.source import Source
from stream_detector.model.model import Model
from stream_detector.settings.detection import RedactionSettings
from stream_detector.settings.options import TrainingOptions
from stream_detector.signals.training_set import ROW
from trainer.history.inference import Inference
from trainer.history.normal_events import Exclusions, History
from trainer.history.scoring import history_detector
from trainer.history.timeline import Timeline, with_row_numbers
from trainer.retraining.comparison import (
    Backtest,
    blinder,
    measured_fields,
    noisier,
    planted_outcomes,
    recent_rows,
)
from trainer.retraining.faults import find_faults, suspect_fields
from trainer.retraining.inheritance import changed_roles
from trainer.summary import Comparison, percent

_MOST_LEFT_OUT = 0.2
"""A larger share of history is as likely a new way of running as a fault, so a person must say which."""
_MUCH_SHORTER = 0.1
"""A history of under this share of the last one may be too short to show what is normal in any field."""


class CannotJudgeError(Exception):
    """The current model cannot read this history. The message says why."""


class Review:
    """The constructor scores history with the current model, or raises `CannotJudgeError`."""

    def __init__(
        self, current: Model, source: Source, inference: Inference, options: TrainingOptions
    ) -> None:
        self._source, self._options = source, options
        self._current = _adapted_to_history(current, inference, options)
        self._alert_rate = options.alert_rate or current.alert_rate
        self._timeline = self._read(self._current)
        if not self._timeline.rows:
            raise CannotJudgeError("it can read none of the events")
        self._faults = find_faults(history_detector(self._current, self._alert_rate), self._timeline)

    def exclusions(self, marked: Exclusions) -> Exclusions:
        """What to leave out besides the `marked` rows. Raises `UserError` if that is much of history."""
        if self._options.accept_shift:
            return {}
        lasting = pl.col(ROW).is_in(pl.Series(self._faults.lasting).implode())
        if changed_roles(self._current.roles, self._options):
            marked = {}  # they may need fields that the current model does not read
        unmarked = left_out = 0
        for columns in self._timeline:
            for other in marked.values():
                columns = columns.filter(~other(columns))
            unmarked += columns.height
            left_out += columns.filter(lasting).height
        if left_out <= _MOST_LEFT_OUT * unmarked:
            reason = "in lasting incidents (--accept-shift learns them)"
            return {reason: lambda columns: columns.select(lasting).to_series()}
        if self._options.replace:
            return {}
        raise UserError(
            f"nothing was published, since {percent(left_out / unmarked)} of this history is in lasting"
            f" incidents of the current model, mostly in {self._faults.field!r}; if that is the new normal"
            " add --accept-shift, or else train on events without the fault"
        )

    def compare(self, new: Model, history: History) -> tuple[Comparison, list[str]]:
        """Also returns how the new model is worse. That is a `UserError`, unless a setting allows it."""
        current, options, rate, timeline = self._current, self._options, self._alert_rate, self._read(new)
        flagged = find_faults(history_detector(new, rate), timeline).alerts[ROW]

        learned = np.concatenate([columns[ROW].to_numpy() for columns in history.batches()])
        normal = learned[np.isin(learned, np.concatenate([part[ROW].to_numpy() for part in self._timeline]))]
        recent = recent_rows(normal, timeline.width)
        suspects = suspect_fields(self._faults, normal, rate)
        if new.training.rows < _MUCH_SHORTER * current.training.rows:
            suspects.update(history.numbers)
        before = Backtest(history_detector(current, rate), _keep_rows(self._timeline, normal), recent)
        now = Backtest(history_detector(new, rate), _keep_rows(timeline, normal), recent)
        outcomes = planted_outcomes(before, now, suspects)
        comparison = Comparison(
            previous=current.id,
            events=timeline.rows,
            flagged_before=self._faults.alerts.height,
            flagged_now=len(flagged),
            flagged_by_both=len(np.intersect1d(self._faults.alerts[ROW], flagged)),
            roles_changed=changed_roles(current.roles, new.roles),
            fields_added=[field for field in new.schema.fields if field not in current.schema.fields],
            fields_removed=[field for field in current.schema.fields if field not in new.schema.fields],
            planted=outcomes.height,
            caught_before=int(outcomes["before"].sum()),
            caught_now=int(outcomes["now"].sum()),
        )
        noise, blindness = noisier(before, now), blinder(outcomes, suspects)
        # A model that has learned a shift no longer flags it, so --accept-shift allows a blinder one.
        accepted = options.accept_shift and len(self._faults.lasting) > 0
        objection = noise or (None if accepted else blindness)
        if objection and not (options.replace or options.candidate):
            raise UserError(
                f"the new model was not published, since {objection}; look for a fault in this history, or"
                " add --candidate to try the model first, or --replace to publish it anyway"
            )
        return comparison, list(filter(None, [noise, blindness]))

    def _read(self, model: Model) -> Timeline:
        redact = redactor(RedactionSettings(redact_key=self._options.redact_key), model)
        batches = map(redact, self._source.events(model.schema))
        return Timeline((columns for _, columns in with_row_numbers(batches)), self._options)


def _adapted_to_history(model: Model, inference: Inference, options: TrainingOptions) -> Model:
    """A copy of the model in which the categories that this history lacks are optional."""
    try:
        redactor(RedactionSettings(redact_key=options.redact_key), model)
    except UserError as error:
        raise CannotJudgeError(str(error).partition("; ")[0]) from None
    if {"entity", "time", "channel"}.intersection(changed_roles(model.roles, options)):
        raise CannotJudgeError("it has another --entity, --time or --channel")
    fields = measured_fields(model)
    spelled = match(fields, [*inference.schema.fields, *inference.skipped])
    absent = [field for field in fields if field not in spelled]
    lost = [
        field
        for field, its_type in fields.items()
        if its_type is FieldType.NUMBER
        and inference.schema.fields.get(spelled.get(field, field)) is not FieldType.NUMBER
        and not is_redacted(field, options.redact)
    ]
    if lost:
        raise CannotJudgeError(f"it measures {listing(lost)}, which the new model would not")
    schema = model.schema.model_copy(update={"optional": (*model.schema.optional, *absent)})
    return model.model_copy(update={"event_schema": schema})


def _keep_rows(batches: Iterable[pl.DataFrame], rows: Integers) -> Iterator[pl.DataFrame]:
    wanted = np.zeros(rows.max(initial=0) + 2, np.bool_)
    wanted[rows] = True
    return (columns.filter(wanted.take(columns[ROW].to_numpy(), mode="clip")) for columns in batches)
