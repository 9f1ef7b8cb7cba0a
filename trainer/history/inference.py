"""Which of history's fields to read, and as what."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import polars as pl

from stream_detector.errors import UserError
from stream_detector.events import limits
from stream_detector.events.decoding.raw_records import KEY, TIMESTAMP
from stream_detector.events.names import fold, listing, match, nearest
from stream_detector.events.schema import FieldType, Schema, TimeStyle
from stream_detector.events.values.coerce import convert, plain
from stream_detector.events.values.scalars import categories, numbers
from stream_detector.events.values.times import EITHER_ORDER, date_digits, refuse_day_numbers
from stream_detector.settings.options import TrainingOptions
from stream_detector.settings.training import Roles
from trainer.history import redacted_fields
from trainer.history.field_types import Skipped, field_type

_PROBED_TIMES = 2_000


@dataclass(frozen=True)
class Inference:
    schema: Schema
    """The measured fields and those with a role, in history's order."""
    measured: list[str]
    skipped: dict[str, str]
    """Why each other field is left out."""


def infer(
    sample: pl.DataFrame,
    roles: Roles,
    options: TrainingOptions | None = None,
    redacted_before: Collection[str] = (),
) -> Inference:
    """`sample` is made of runs of rows in their order. A named field keeps the user's spelling.

    `redacted_before` is what the folder's current model redacts, which this history need not have.
    """
    options = options or TrainingOptions()
    if sample.is_empty():
        raise UserError("the history holds no readable events; give a file or a time range that has some")
    columns = {column.name: column for column in plain(sample)}
    keyed = redacted_fields.keyed_by_values(redacted_fields.single_valued(options.redact, columns), columns)
    columns = _respelled({name: column for name, column in columns.items() if name not in keyed}, roles)
    unchecked = [name for name in options.redact if name not in redacted_before]
    redacted_fields.refuse_absent(unchecked, columns | {shown: sample[name] for name, shown in keyed.items()})
    redacted = redacted_fields.single_valued(options.redact, columns)
    never_shown = {KEY, TIMESTAMP} - {*roles.entity, *roles.categorical, roles.id, roles.channel, roles.item}
    shown = {name: column for name, column in columns.items() if name in redacted or name not in never_shown}
    hashed = {*redacted, *redacted_fields.copies(redacted, shown)}
    declared = _declared(roles)
    style = TimeStyle(roles.time_zone)
    if roles.time:
        style = TimeStyle(roles.time_zone, options.date_order, _date_digits(columns[roles.time]))
        _check_times(columns[roles.time], style)
    if roles.label:
        normal = _normal_rows(columns[roles.label])
        columns = {name: column.filter(normal) for name, column in columns.items()}
    series = [categories(columns[name]) for name in (*roles.entity, roles.channel) if name]
    entities = (
        pl.DataFrame([part.alias(str(at)) for at, part in enumerate(series)]).hash_rows() if series else None
    )

    fields: dict[str, FieldType] = {}
    skipped = {
        name: "ignored, and not in history" for name in roles.ignore if not _covered(name, list(columns))
    }
    skipped |= dict.fromkeys(keyed.values(), "named after redacted values")
    ignored = {name for pattern in roles.ignore for name in _covered(pattern, list(columns))}
    for name, column in columns.items():
        found: FieldType | Skipped
        if name in declared:
            found = declared[name]
        elif name in ignored:
            found = Skipped("ignored")
        elif name == roles.item or name in roles.categorical:
            found = FieldType.CATEGORY
        elif name in (KEY, TIMESTAMP):
            found = Skipped("describes the record, not the event")
        else:
            found = field_type(column, entities)
            if name in hashed and isinstance(found, FieldType):
                found = FieldType.CATEGORY
        if isinstance(found, Skipped):
            skipped[name] = found.reason
        else:
            fields[name] = found
    measured = [name for name in fields if name not in declared]
    _check_count(measured, skipped)
    needed = {*roles.entity, roles.time, roles.channel}
    optional = tuple(name for name in (roles.id, roles.label) if name and name not in needed)
    # A redacted field that is not learned is still read, so that its value can be hidden in the others.
    unlearned = [name for name in redacted if name not in fields]
    schema = Schema(
        fields=fields | dict.fromkeys(unlearned, FieldType.CATEGORY),
        time_zone=style.zone,
        date_order=style.date_order,
        date_digits=style.date_digits,
        optional=(*optional, *unlearned),
        redacted=tuple(redacted),
    )
    return Inference(schema, measured, skipped)


def _declared(roles: Roles) -> dict[str, FieldType]:
    parts = [(name, FieldType.CATEGORY) for name in (roles.id, *roles.entity, roles.channel)]
    declared: dict[str, FieldType] = {}
    for name, its_type in (*parts, (roles.time, FieldType.TIME), (roles.label, FieldType.BOOLEAN)):
        if name and declared.setdefault(name, its_type) is not its_type:
            raise UserError(f"{name!r} is named for two roles that need different types; give it one")
    return declared


def _respelled(columns: dict[str, pl.Series], roles: Roles) -> dict[str, pl.Series]:
    """Also refuses a name that history lacks: a mistyped label would otherwise become a feature."""
    flags = {name: flag for flag in ("categorical", "entity") for name in getattr(roles, flag)}
    flags |= {
        name: flag for flag in ("item", "id", "time", "channel", "label") if (name := getattr(roles, flag))
    }
    found = match(flags, columns)
    others = [column for column in columns if column not in found.values()]
    absent = {name: flag for name, flag in flags.items() if name not in found}
    kept = [name for name in others if not any(_covered(pattern, [name]) for pattern in roles.ignore)]
    absent |= {
        name: "ignore" for name in roles.ignore if not _covered(name, list(columns)) and nearest(name, kept)
    }
    for name, flag in absent.items():
        near = nearest(name, others)
        cure = f"did you mean {listing(near)}?" if near else f"its fields are {listing(columns, 12)}"
        raise UserError(f"--{flag} names {name!r}, which the history lacks; {cure}")
    spelled = {column: name for name, column in found.items()}
    return {
        spelled.get(name, name): column.alias(spelled.get(name, name)) for name, column in columns.items()
    }


def _covered(pattern: str, names: Sequence[str]) -> list[str]:
    """The field that `pattern` names, and those nested in it."""
    prefix = fold(pattern) + "."
    own = [pattern] if pattern in names else [name for name in names if fold(name) + "." == prefix]
    return own + [name for name in names if fold(name).startswith(prefix)]


def _date_digits(column: pl.Series) -> int | None:
    """Later events may say 20240115 for a date, unless history's times count up from a start towards that."""
    probe = column.gather_every(len(column) // _PROBED_TIMES + 1)
    counts_from_start = (numbers(probe) < 1e8).sum() > probe.count() / 2
    return date_digits(probe) or (None if counts_from_start else 8)


def _check_times(column: pl.Series, style: TimeStyle) -> None:
    times, unreadable = convert(column, FieldType.TIME, style)
    refuse_day_numbers(column)
    if times.count() > len(unreadable):
        return
    if column.dtype == pl.String and column.str.contains(EITHER_ORDER).any():
        cure = "01/02/2024 could be two dates, so write ISO 8601, or set --date-order"
    else:
        cure = "write ISO 8601, such as 2027-01-02T03:04:05Z, or seconds since 1970"
    raise UserError(f"--time names {column.name!r}, which does not hold readable times; {cure}")


def _normal_rows(column: pl.Series) -> pl.Series:
    labels, unreadable = convert(column, FieldType.BOOLEAN)
    if len(unreadable) > labels.sum() and len(unreadable) > (len(labels) / 100 if labels.any() else 1):
        raise UserError(
            f"--label names {column.name!r}, which holds other values than true and false;"
            " use true, yes or 1 for anomalies and false, no, 0 or nothing for the rest"
        )
    normal = ~labels.fill_null(False)
    if not normal.any():
        raise UserError(f"--label names {column.name!r}, which is true for every event; add normal events")
    return normal


def _check_count(measured: list[str], skipped: dict[str, str]) -> None:
    if len(measured) > limits.MODEL_FIELDS:
        raise UserError(
            f"the history has {len(measured)} fields and a model takes {limits.MODEL_FIELDS}; --ignore some"
        )
    if not measured:
        reasons = "".join(f"{name!r}: {reason}; " for name, reason in list(skipped.items())[:5])
        raise UserError(
            f"the history has no field to measure; {reasons}add one, or name one with --categorical"
        )
