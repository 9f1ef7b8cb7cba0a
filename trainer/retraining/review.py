"""The current model's say in a retraining: what to leave out, and whether its successor may go live."""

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
from trainer.history.normal_events import Exclusion, History
from trainer.history.timeline import Timeline, placed
from trainer.replay import Replay
from trainer.retraining.faults import find_faults, suspect_fields
from trainer.retraining.inheritance import changed_roles
from trainer.retraining.trial import Contestant, measured_fields, recent_rows, run_trial
from trainer.summary import Comparison, percent

_MOST_LEFT_OUT = 0.2
"""A larger share of history is as likely a new way of running as a fault, so a person must say which."""
_MUCH_SHORTER = 0.1
"""A history of under this share of the last one may be too short to show what is normal in any field."""


class CannotJudgeError(Exception):
    """The current model cannot read this history. The message says why."""


class Review:
    """Making one replays history through the current model, or raises `CannotJudgeError`."""

    def __init__(
        self, current: Model, source: Source, inference: Inference, options: TrainingOptions
    ) -> None:
        self._current, self._source, self._options = current, source, options
        self._replay = Replay(
            _fit_to_read(current, inference, options), options.alert_rate or current.alert_rate
        )
        self._timeline = self._read(self._replay.model)
        if not self._timeline.rows:
            raise CannotJudgeError("it can read none of the events")
        self._faults = find_faults(self._replay, self._timeline)

    def exclusions(self, marked: list[Exclusion]) -> list[Exclusion]:
        """What to leave out besides the `marked` rows. Raises `UserError` if that is much of history."""
        if self._options.accept_shift:
            return []
        lasting = pl.Series(self._faults.lasting).implode()
        exclusion = Exclusion(
            "in lasting incidents (--accept-shift learns them)", lambda columns: columns[ROW].is_in(lasting)
        )
        same_roles = not changed_roles(self._current.roles, self._options)
        unmarked = left_out = 0
        for columns in self._timeline:
            for other in marked if same_roles else ():
                columns = columns.filter(~other.rows(columns))
            unmarked, left_out = unmarked + columns.height, left_out + int(exclusion.rows(columns).sum())
        if left_out <= _MOST_LEFT_OUT * unmarked:
            return [exclusion]
        if self._options.replace:
            return []
        raise UserError(
            f"nothing was published, since {percent(left_out / unmarked)} of this history is in lasting"
            f" incidents of the current model, mostly in {self._faults.field!r}; if that is the new normal"
            " add --accept-shift, or else train on events without the fault"
        )

    def compare(self, new: Model, history: History) -> tuple[Comparison, list[str]]:
        """Also returns the objections to the new model. Raises `UserError` for one that no setting lifts."""
        current, replay, timeline = self._current, Replay(new, self._replay.alert_rate), self._read(new)
        flagged = find_faults(replay, timeline).alerts[ROW]

        learned = np.concatenate([columns[ROW].to_numpy() for columns in history.batches()])
        normal = learned[np.isin(learned, np.concatenate([part[ROW].to_numpy() for part in self._timeline]))]
        recent = recent_rows(normal, timeline.width)
        suspects = suspect_fields(self._faults, normal, replay.alert_rate)
        if new.training.rows < _MUCH_SHORTER * current.training.rows:
            suspects.update(history.numbers)
        trial = run_trial(
            Contestant(self._replay, _only(self._timeline, normal), recent),
            Contestant(replay, _only(timeline, normal), recent),
            suspects,
        )
        comparison = Comparison(
            previous=current.id,
            events=timeline.rows,
            flagged_before=self._faults.alerts.height,
            flagged_now=len(flagged),
            flagged_by_both=len(np.intersect1d(self._faults.alerts[ROW], flagged)),
            roles_changed=changed_roles(current.roles, new.roles),
            fields_added=[field for field in new.schema.fields if field not in current.schema.fields],
            fields_removed=[field for field in current.schema.fields if field not in new.schema.fields],
            planted=trial.planted,
            caught_before=trial.caught_before,
            caught_now=trial.caught_now,
        )
        # To learn a shift is to stop flagging it, so whoever accepts one has asked for a blinder model.
        accepted = self._options.accept_shift and len(self._faults.lasting)
        if trial.noisier:
            refuse_unless_overridden(trial.noisier, self._options)
        if trial.blinder and not accepted:
            refuse_unless_overridden(trial.blinder, self._options)
        return comparison, [objection for objection in (trial.noisier, trial.blinder) if objection]

    def _read(self, model: Model) -> Timeline:
        redact = redactor(RedactionSettings(redact_key=self._options.redact_key), model)
        batches = map(redact, self._source.events(model.schema))
        return Timeline((columns for _, columns in placed(batches)), self._options)


def refuse_unless_overridden(objection: str, options: TrainingOptions) -> None:
    if not (options.replace or options.candidate):
        raise UserError(
            f"the new model was not published, since {objection}; look for a fault in this history, or"
            " add --candidate to try the model first, or --replace to publish it anyway"
        )


def _fit_to_read(model: Model, inference: Inference, options: TrainingOptions) -> Model:
    """The model, taking the categories that this history lacks as missing."""
    try:
        redactor(RedactionSettings(redact_key=options.redact_key), model)
    except UserError as error:
        raise CannotJudgeError(str(error).partition("; ")[0]) from None
    if (model.roles.entity, model.roles.time, model.roles.channel) != (
        options.entity,
        options.time,
        options.channel,
    ):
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


def _only(batches: Iterable[pl.DataFrame], places: Integers) -> Iterator[pl.DataFrame]:
    wanted = np.zeros(places.max(initial=0) + 2, np.bool_)
    wanted[places] = True
    return (columns.filter(wanted.take(columns[ROW].to_numpy(), mode="clip")) for columns in batches)
