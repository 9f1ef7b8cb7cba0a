"""What one undeclared column holds, judged by its values and its name."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from stream_detector.arrays import Floats
from stream_detector.events.files.csv_locale import EITHER_MARK
from stream_detector.events.schema import FieldType, TimeStyle
from stream_detector.events.values.scalars import (
    FALSE_WORDS,
    TRUE_WORDS,
    booleans,
    categories,
    missing,
    numbers,
)
from stream_detector.events.values.times import EITHER_ORDER, date_digits, holds_day_numbers, times


@dataclass(frozen=True)
class Skipped:
    reason: str


_EMPTY = Skipped("empty in normal history")
_NESTED = Skipped("a list or an object")
_TIMESTAMP = Skipped("a timestamp; name it with --time to use it")
_COUNTER = Skipped("a row counter")
_UNIQUE = Skipped("a unique id; name it with --id to see it in alerts")
_FREE_TEXT = Skipped("free text")

_PROBED_ROWS = 2_000
_ENOUGH_ROWS = 20
_CODE_ENDING = re.compile("(uu|gu)?id|key|name|(zip|post)?code|zip|postal|plz|mcc|sku|ean|upc|iban")
_NUMBERED_ENDING = re.compile("no|nr|num|number")
_THING = re.compile(
    "(account|card|customer|device|merchant|product|sensor|shop|store|terminal)(id)?|user(id)?"
)
_TIME_WORDS = {"time", "timestamp", "date", "datetime", "ts", "epoch", "at", "created", "updated"}
_AMOUNT_WORD = re.compile(
    "amount|amt|balance|bytes|cents|cost|count|fee|price|quantity|qty|salary|size|total|value"
)


def field_type(column: pl.Series, entities: pl.Series | None) -> FieldType | Skipped:
    """`entities` tells whose series each row is in."""
    if column.dtype.is_nested():
        return _NESTED
    if column.dtype.is_temporal():
        return _TIMESTAMP
    probe = column.filter(~missing(column)) if column.dtype == pl.String else column.drop_nulls()
    probe = probe.gather_every(len(probe) // _PROBED_ROWS + 1)
    if probe.is_empty():
        return _EMPTY
    if probe.dtype == pl.Boolean:
        return FieldType.BOOLEAN
    if probe.dtype != pl.String or _mostly_numbers(probe):
        return _of_numbers(column, probe, entities)
    return _of_text(column, probe.str.strip_chars())


def _mostly_numbers(probe: pl.Series) -> bool:
    """A few odd cells are junk, and so are many of one or two kinds. Many kinds mean codes such as 85123A."""
    odd = probe.filter(numbers(probe).is_null())
    if odd.is_empty():
        return True
    odd = odd.filter(odd.cast(pl.Float64, strict=False).is_null() & ~odd.str.contains(EITHER_MARK))
    return len(odd) <= 0.05 * len(probe) or (len(odd) <= 0.2 * len(probe) and odd.n_unique() <= 3)


def _of_text(column: pl.Series, probe: pl.Series) -> FieldType | Skipped:
    words = set(probe.str.to_lowercase().unique())
    spelled_out = {"true", "false", "yes", "no"} & words or words == {"y", "n"} or words == {"t", "f"}
    if spelled_out and words <= {*TRUE_WORDS, *FALSE_WORDS, "0", "1"} and booleans(probe).null_count() == 0:
        # NO is also Norway, and a field that history only ever saw as that may yet say SE
        return FieldType.CATEGORY if set(probe.unique()) == {"NO"} else FieldType.BOOLEAN
    if _share(probe.str.contains(r"(?s)^(\[.*\]|\{.*\})$")) > 0.5:
        return _NESTED
    dated = times(probe, TimeStyle()).is_not_null() & numbers(probe).is_null()
    if _share(dated | probe.str.contains(EITHER_ORDER + r"|^[0-9]{1,2}:[0-9]{2}:[0-9]{2}(\.[0-9]+)?$")) > 0.8:
        return _TIMESTAMP
    if _share(probe.str.count_matches(r"\s+") >= 4) > 0.5 and probe.n_unique() > max(len(probe) / 2, 10):
        return _FREE_TEXT
    return _category(column)


def _category(column: pl.Series) -> FieldType | Skipped:
    values = categories(column).drop_nulls()
    return (
        _UNIQUE
        if len(values) >= _ENOUGH_ROWS and values.n_unique() > 0.95 * len(values)
        else FieldType.CATEGORY
    )


def _of_numbers(column: pl.Series, probe: pl.Series, entities: pl.Series | None) -> FieldType | Skipped:
    typed, words = numbers(column), _words(column.name)
    values = typed.drop_nulls().to_numpy()
    if len(values) == 0:  # all NaN, or all like 1,234, for which reading will ask for the decimal mark
        return FieldType.NUMBER if probe.cast(pl.String).str.contains(EITHER_MARK).any() else _EMPTY
    if _are_times(values, words) or holds_day_numbers(column):
        return _TIMESTAMP
    if (values != np.rint(values)).any():
        return FieldType.NUMBER
    if _counts_rows(values) or (
        entities is not None and _counts_rows(_by_entity(typed, entities), restarts=True)
    ):
        return _COUNTER
    padded = probe.dtype == pl.String and _share(probe.str.contains(r"^0[0-9]{3,}$")) > 0.01
    if _named_as_code(words) or (not _named_as_amount(words) and (padded or _spread_as_codes(values))):
        return _category(column)
    return FieldType.NUMBER


def _are_times(values: Floats, words: list[str]) -> bool:
    if len(values) < 2 or values.min() == values.max():
        return False
    ordered = len(values) >= _ENOUGH_ROWS and np.mean(values[1:] >= values[:-1]) > 0.95
    low, high = np.quantile(values, [0.02, 0.98])
    if any(9e8 * unit < low and high < 2.3e9 * unit for unit in (1, 1e3, 1e6, 1e9)):
        return bool(_TIME_WORDS & set(words)) or (bool(ordered) and not _named_as_amount(words))
    if length := date_digits(pl.Series(values)):
        return length > 8 or "day" in words or bool(_TIME_WORDS & set(words))
    return bool(ordered) and len(words) == 1 and words[0] in _TIME_WORDS  # time since the start


def _counts_rows(values: Floats, restarts: bool = False) -> bool:
    """Steps of one, perhaps with gaps or shuffled. A meter that only rises has uneven steps."""
    if len(values) < _ENOUGH_ROWS or np.abs(values).max() > 2**53:
        return False
    steps = np.diff(values)
    step = np.median(steps)
    if step > 0 and np.mean(steps == step) > 0.99:
        return True
    if restarts or np.mean(steps == 0) > 0.02:
        return False
    distinct = len(np.unique(values))
    dense = np.ptp(values) < 1.5 * distinct
    return bool(distinct > 0.98 * len(values) and (dense or np.mean(steps == 1) > 0.5))


def _by_entity(values: pl.Series, entities: pl.Series) -> Floats:
    """A series with each entity's own steps, and none between entities."""
    steps = pl.DataFrame({"value": values, "entity": entities}).select(pl.col("value").diff().over("entity"))
    return steps.to_series().drop_nulls().cum_sum().to_numpy()


def _named_as_code(words: list[str]) -> bool:
    if not words:
        return False
    if len(words) == 1 and _THING.fullmatch(words[0]):
        return True
    return bool(
        _CODE_ENDING.fullmatch(words[-1]) or (len(words) > 1 and _NUMBERED_ENDING.fullmatch(words[-1]))
    )


def _named_as_amount(words: list[str]) -> bool:
    return any(map(_AMOUNT_WORD.fullmatch, words))


def _spread_as_codes(values: Floats) -> bool:
    """Too long to be measured, or of one width, scattered over it, and in no order."""
    if np.median(np.abs(values)) > 2**53:
        return True
    width = int(np.log10(max(float(np.median(values)), 1)))
    usual = values[(values >= 10.0**width) & (values < 10.0 ** (width + 1))]
    if len(usual) < 5 * _ENOUGH_ROWS or width < 3 or len(usual) < 0.97 * len(values):
        return False
    values, low, high = usual, usual.min(), usual.max()
    if low == high:
        return False
    distinct, counts = np.unique(values, return_counts=True)
    if low >= 1e11 and len(distinct) == len(values) and high > 2 * low:
        return bool(np.abs(np.diff(values)).mean() > (high - low) / 4)
    gaps = np.diff(distinct)
    repeated = len(distinct) >= 5 and np.mean(counts == 1) < 0.5 and len(distinct) < len(values) / 10
    scattered = len(distinct) < (high - low) / 20 and np.std(gaps) > 0.8 * np.mean(gaps)
    off_grid = np.mean(np.abs(gaps / gaps.min() - np.rint(gaps / gaps.min())) > 0.1) > 0.3 or gaps.min() <= 2
    smooth = np.mean(np.diff(values) ** 2) < 0.2 * values.var()
    return bool(repeated and scattered and off_grid and not smooth)


def _words(name: str) -> list[str]:
    """Those of the last part of a dotted name: `CustomerID` is customer, id."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name.rsplit(".")[-1])]


def _share(flags: pl.Series) -> float:
    return float(flags.sum()) / len(flags)
