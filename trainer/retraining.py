"""What the model in use says about new history, so that its successor does not learn a fault."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from stream_detector.arrays import Flags, Integers
from stream_detector.detection.detector import Detector
from stream_detector.detection.privacy import redactor
from stream_detector.detection.verdicts import Verdicts
from stream_detector.errors import UserError
from stream_detector.events.batch import Events
from stream_detector.events.values import categories
from stream_detector.features.hashing import hash_entities
from stream_detector.model import folder
from stream_detector.model.model import Model
from stream_detector.settings.detection import RedactionSettings
from stream_detector.settings.training import Roles
from trainer.history import Exclusion
from trainer.inference import Inference

LASTING = 10
"""The alerts that make an incident a lasting one."""
_NAMED_FIELDS = 5


@dataclass(frozen=True)
class Verdict:
    """One model's view of a whole source."""

    events: int
    flagged: Integers
    """The places of the flagged rows."""
    lasting: pl.DataFrame
    """Each lasting incident's `entity`, and its `first` and `last` place."""


def predecessor(
    place: Path, inference: Inference, roles: Roles, settings: RedactionSettings
) -> tuple[Model | None, str | None]:
    """The folder's current model, made to judge this history, or else the reason that it cannot."""
    try:
        if not folder.versions(place):
            return None, None
        current = folder.load(place)
        redactor(settings, current)
    except UserError as error:
        return None, str(error).partition("; ")[0]
    if current.roles.entity != roles.entity:
        return None, "it has another --entity"
    known = {*inference.schema.fields, *inference.skipped, *current.schema.optional}
    absent = [field for field in current.schema.fields if field not in known]
    if absent and not set(absent) < set(current.observer.numbers):
        return None, f"it needs the fields {', '.join(absent[:_NAMED_FIELDS])}"
    return _without(current, absent), None


def _without(model: Model, numbers: list[str]) -> Model:
    """The model estimates missing numbers from the others, and is told that these are always missing."""
    schema = model.schema.model_copy(update={"optional": (*model.schema.optional, *numbers)})
    shares = np.where(np.isin(model.observer.watched, numbers), 1, model.encoder.missing_shares)
    encoder = model.encoder.model_copy(update={"missing_shares": shares})
    return model.model_copy(update={"event_schema": schema, "encoder": encoder})


def judge(detector: Detector, batches: Iterable[Events]) -> Verdict:
    flags, first = [], 0
    for events in batches:
        flags.append(_flags(detector.detect(events), detector.model.roles, first))
        first += len(events)
    flagged = pl.concat(flags)
    incidents = flagged.group_by("incident", "entity").agg(
        pl.len(), first=pl.min("place"), last=pl.max("place")
    )
    lasting = incidents.filter(pl.col("len") >= LASTING).select("entity", "first", "last").sort("first")
    return Verdict(first, flagged["place"].to_numpy(), lasting)


def in_lasting_incidents(verdict: Verdict, roles: Roles) -> Exclusion:
    """All the entity's events from first alert to last, since a weak fault is flagged only in part."""

    def rows(events: Events, first: int) -> Flags:
        places = np.arange(len(events)) + first
        batch = pl.DataFrame({"entity": hash_entities(events.columns, roles.entity), "place": places})
        joined = batch.join_asof(
            verdict.lasting, left_on="place", right_on="first", by="entity", check_sortedness=False
        )
        return (joined["place"] <= joined["last"]).fill_null(False).to_numpy()

    return Exclusion("in lasting incidents (--accept-shift learns them)", rows)


def judged_anomalous(path: Path, roles: Roles) -> Exclusion:
    if not roles.id:
        raise UserError("--anomalous-ids needs --id, the field that holds those ids")
    try:
        lines = path.read_text("utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text; save it as UTF-8, one id a line") from None
    ids, field = categories(pl.Series(lines, dtype=pl.String).str.strip_chars(' \t"')).implode(), roles.id
    return Exclusion(
        "judged anomalous", lambda events, _: events.columns[field].is_in(ids).fill_null(False).to_numpy()
    )


def _flags(verdicts: Verdicts, roles: Roles, first: int) -> pl.DataFrame:
    rows = np.flatnonzero(verdicts.flagged)
    return pl.DataFrame(
        {
            "incident": pl.Series([flag.incident.id for flag in verdicts.flags], dtype=pl.String),
            "entity": hash_entities(verdicts.events.columns[rows], roles.entity),
            "place": rows + first,
        }
    )
