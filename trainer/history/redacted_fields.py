"""What a sample of history shows about the redacted fields, and about the fields that repeat them."""

from collections.abc import Collection, Mapping, Sequence

import polars as pl

from stream_detector.errors import UserError
from stream_detector.events.names import listing, suggestions
from stream_detector.events.privacy.recurrences import holds, holds_any, patterns, searchable
from stream_detector.events.privacy.redaction import is_redacted
from stream_detector.events.values.scalars import categories

Columns = Mapping[str, pl.Series]

_SAMPLE_ROWS = 1_000
_ENOUGH_ROWS = 10


def refuse_absent(fields: Sequence[str], columns: Columns) -> None:
    """Refuse a field that history lacks, since a mistyped name would leave the real field unredacted."""
    lists = [name for name, column in columns.items() if _is_list(column)]
    for field in fields:
        if not any(is_redacted(name, [field]) for name in columns) and not is_redacted(field, lists):
            raise absent_field("redact", field, suggestions(field, columns), columns)


def absent_field(flag: str, name: str, similar: Sequence[str], columns: Collection[str]) -> UserError:
    cure = f"did you mean {listing(similar)}?" if similar else f"its fields are {listing(columns, 12)}"
    return UserError(f"--{flag} names {name!r}, which the history lacks; {cure}")


def single_valued(fields: Sequence[str], columns: Columns) -> list[str]:
    """The redacted columns that can be read as categories."""
    return [name for name, column in columns.items() if is_redacted(name, fields) and not _is_list(column)]


def keyed_by_values(redacted: Sequence[str], columns: Columns) -> dict[str, str]:
    """The columns of objects such as `{"balances": {"4111111111111111": 5}}`, each with a name safe to show.

    Their own names hold redacted values, so they must not be stored or printed.
    """
    names = pl.Series(list(columns))
    found: dict[str, str] = {}
    for field in redacted:
        values = categories(columns[field])
        for name in names.filter(holds_any(searchable(names).to_list(), patterns(values.unique()).to_list())):
            if (outer := _prefix_before_value(name, columns[name], values)) is not None:
                found[name] = outer
    # Events outside the sample leave empty columns, whose names cannot be compared with their values.
    for outer in set(found.values()):
        found |= {name: outer for name in columns if name.startswith(outer) and not columns[name].count()}
    return {name: outer + "*" for name, outer in found.items()}


def _prefix_before_value(name: str, column: pl.Series, values: pl.Series) -> str | None:
    """A prefix such as `balances.`, if the rest of the name holds the redacted value of most of its rows."""
    # A key that has no digits and is in most events is an ordinary field, even if it matches a value.
    if column.count() > len(column) / 2 and not any(map(str.isdigit, name)):
        return None
    own = values.filter(column.is_not_null()).drop_nulls().head(_SAMPLE_ROWS)
    parts = name.split(".")
    for depth in reversed(range(len(parts) if len(own) else 0)):
        if len(holds(pl.repeat(".".join(parts[depth:]), len(own), eager=True), own)) > len(own) / 2:
            return "".join(part + "." for part in parts[:depth])
    return None


def copies(redacted: Sequence[str], columns: Columns) -> set[str]:
    """The columns that mostly equal a redacted one. They are categories, so that they can be hashed.

    Refuses a copy of values too short to search for, which nothing else would hide.
    """
    others = [name for name in columns if name not in redacted]
    if not redacted or not others:
        return set()
    sample = pl.DataFrame([columns[name].alias(name) for name in (*redacted, *others)])
    sample = pl.DataFrame(map(categories, sample.gather_every(sample.height // _SAMPLE_ROWS + 1)))
    found = set()
    for field in redacted:
        values = sample[field]
        if not values.count():
            continue
        long_enough = patterns(values).is_not_null()
        found |= set(_mostly_equal(0.5, sample[others].filter(long_enough), values.filter(long_enough)))
        if long_enough.filter(values.is_not_null()).all():
            continue
        # Two fields that are nearly always 0 agree by chance, so the commonest value is no evidence.
        uncommon = values != values.drop_nulls().mode().min()
        if exact := _mostly_equal(0.99, sample[others].filter(uncommon), values.filter(uncommon)):
            raise UserError(
                f"{exact[0]!r} repeats the redacted {field!r}, whose values are too short to be recognised"
                " elsewhere; --redact it too"
            )
    return found


def _mostly_equal(share: float, table: pl.DataFrame, values: pl.Series) -> list[str]:
    """The columns that equal `values` in at least this share of the rows that have both."""
    equal = {column.name: (column == values).drop_nulls() for column in table}
    return [
        name for name, rows in equal.items() if len(rows) >= _ENOUGH_ROWS and rows.sum() >= share * len(rows)
    ]


def _is_list(column: pl.Series) -> bool:
    """A sample of JSON shows a list as this text."""
    return column.dtype.is_nested() or (column.dtype == pl.String and bool((column == "[...]").any()))
