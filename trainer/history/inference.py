"""Infer the schema from a sample of history: which fields to read, and the type of each."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import polars as pl

from stream_detector.errors import UserError
from stream_detector.events import limits
from stream_detector.events.decoding.raw_records import KEY, TIMESTAMP
from stream_detector.events.names import fold, match, nearest
from stream_detector.events.schema import FieldType, Schema, TimeStyle
from stream_detector.events.values.coerce import convert, plain_columns
from stream_detector.events.values.scalars import categories, numbers
from stream_detector.events.values.times import EITHER_ORDER, date_digits, refuse_day_numbers
from stream_detector.settings.options import TrainingOptions
from stream_detector.settings.training import Roles
from trainer.history import redacted_fields
from trainer.history.field_types import Skipped, field_type

_SAMPLE_ROWS = 2_000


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
    columns = plain_columns(sample)
    keyed = redacted_fields.keyed_by_values(redacted_fields.single_valued(options.redact, columns), columns)
    columns = {name: column for name, column in columns.items() if name not in keyed}
    columns = _with_given_names(columns, roles)
    unchecked = [name for name in options.redact if name not in redacted_before]
    redacted_fields.refuse_absent(unchecked, columns | {shown: sample[name] for name, shown in keyed.items()})
    redacted = redacted_fields.single_valued(options.redact, columns)
    unused = {KEY, TIMESTAMP} - {*roles.entity, *roles.categorical, roles.id, roles.channel, roles.item}
    shown = {name: column for name, column in columns.items() if name in redacted or name not in unused}
    hashed = {*redacted, *redacted_fields.copies(redacted, shown)}
    declared = _types_of_roles(roles)
    style = TimeStyle(time_zone=roles.time_zone)
    if roles.time:
        digits = _date_digits(columns[roles.time])
        style = TimeStyle(time_zone=roles.time_zone, date_order=options.date_order, date_digits=digits)
        _check_times(columns[roles.time], style)
    if roles.label:
        normal = _normal_rows(columns[roles.label])
        columns = {name: column.filter(normal) for name, column in columns.items()}
    series = {name: categories(columns[name]) for name in (*roles.entity, roles.channel) if name}
    entities = pl.DataFrame(series).hash_rows() if series else None

    fields: dict[str, FieldType] = {}
    matches = {pattern: _matching_fields(pattern, list(columns)) for pattern in roles.ignore}
    ignored = set().union(*matches.values())
    skipped = {pattern: "ignored, and not in history" for pattern, names in matches.items() if not names}
    skipped |= dict.fromkeys(keyed.values(), "named after redacted values")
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
        optional=(*optional, *unlearned),
        redacted=tuple(redacted),
        **dict(style),
    )
    return Inference(schema, measured, skipped)


def _types_of_roles(roles: Roles) -> dict[str, FieldType]:
    parts = [(name, FieldType.CATEGORY) for name in (roles.id, *roles.entity, roles.channel)]
    declared: dict[str, FieldType] = {}
    for name, wanted in (*parts, (roles.time, FieldType.TIME), (roles.label, FieldType.BOOLEAN)):
        if name and declared.setdefault(name, wanted) is not wanted:
            raise UserError(f"{name!r} is named for two roles that need different types; give it one")
    return declared


def _with_given_names(columns: dict[str, pl.Series], roles: Roles) -> dict[str, pl.Series]:
    """Rename columns as the user spelled them. Refuse unknown names, or a mistyped label would be learned."""
    flags = dict.fromkeys(roles.categorical, "categorical") | roles.by_field()
    found = match(flags, columns)
    others = [column for column in columns if column not in found.values()]
    for name, flag in flags.items():
        if name not in found:
            raise redacted_fields.absent_field(flag, name, nearest(name, others), columns)
    kept = [name for name in others if not any(_matching_fields(pattern, [name]) for pattern in roles.ignore)]
    for name in roles.ignore:  # it may be absent, unless it looks like a misspelling of a field that is kept
        if not _matching_fields(name, list(columns)) and nearest(name, kept):
            raise redacted_fields.absent_field("ignore", name, nearest(name, others), columns)
    spelled = {column: name for name, column in found.items()}
    return {(new := spelled.get(name, name)): column.alias(new) for name, column in columns.items()}


def _matching_fields(pattern: str, names: Sequence[str]) -> list[str]:
    """The field that `pattern` names, and those nested in it."""
    prefix = fold(pattern) + "."
    own = [pattern] if pattern in names else [name for name in names if fold(name) + "." == prefix]
    return own + [name for name in names if fold(name).startswith(prefix)]


def _date_digits(column: pl.Series) -> int | None:
    """The length of whole numbers to read as dates: 8, as in 20240115, unless times count up from zero."""
    sample = column.gather_every(len(column) // _SAMPLE_ROWS + 1)
    counts_from_start = (numbers(sample) < 1e8).sum() > sample.count() / 2
    return date_digits(sample) or (None if counts_from_start else 8)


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
