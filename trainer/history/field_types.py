"""Infer the type of a column that has no role, by heuristics on its values and its name."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl

from stream_detector.arrays import Floats
from stream_detector.events.schema import FieldType, TimeStyle
from stream_detector.events.values.scalars import (
    EITHER_MARK,
    FALSE_WORDS,
    TRUE_WORDS,
    booleans,
    categories,
    missing,
    numbers,
)
from stream_detector.events.values.times import EITHER_ORDER, date_digits, holds_day_numbers, times


class Skipped(NamedTuple):
    reason: str


_EMPTY = Skipped("empty in normal history")
_NESTED = Skipped("a list or an object")
_TIMESTAMP = Skipped("a timestamp; name it with --time to use it")

_SAMPLE_ROWS = 2_000
_ENOUGH_ROWS = 20
_CODE_ENDING = re.compile("(uu|gu)?id|key|name|(zip|post)?code|zip|postal|plz|mcc|sku|ean|upc|iban")
_NUMBERED_ENDING = re.compile("no|nr|num|number")
_ENTITY_WORD = re.compile(
    "(account|card|customer|device|merchant|product|sensor|shop|store|terminal)(id)?|user(id)?"
)
_TIME_WORDS = {"time", "timestamp", "date", "datetime", "ts", "epoch", "at", "created", "updated"}
_AMOUNT_WORD = re.compile(
    "amount|amt|balance|bytes|cents|cost|count|fee|price|quantity|qty|salary|size|total|value"
)


def field_type(column: pl.Series, entities: pl.Series | None) -> FieldType | Skipped:
    """`entities` has a hash of each row's entity and channel, if there are any."""
    if column.dtype.is_nested():
        return _NESTED
    if column.dtype.is_temporal():
        return _TIMESTAMP
    sample = column.filter(~missing(column)) if column.dtype == pl.String else column.drop_nulls()
    sample = sample.gather_every(len(sample) // _SAMPLE_ROWS + 1)
    if sample.is_empty():
        return _EMPTY
    if sample.dtype == pl.Boolean:
        return FieldType.BOOLEAN
    if sample.dtype != pl.String or _mostly_numbers(sample):
        return _type_of_numbers(column, sample, entities)
    return _type_of_text(column, sample.str.strip_chars())


def _mostly_numbers(sample: pl.Series) -> bool:
    """Up to 5% of cells may be text, or 20% if it is at most three markers. More means codes like 85123A."""
    text = sample.filter(numbers(sample).is_null())
    if text.is_empty():
        return True
    text = text.filter(text.cast(pl.Float64, strict=False).is_null() & ~text.str.contains(EITHER_MARK))
    return len(text) <= 0.05 * len(sample) or (len(text) <= 0.2 * len(sample) and text.n_unique() <= 3)


def _type_of_text(column: pl.Series, sample: pl.Series) -> FieldType | Skipped:
    words = set(sample.str.to_lowercase().unique())
    spelled_out = {"true", "false", "yes", "no"} & words or words == {"y", "n"} or words == {"t", "f"}
    if spelled_out and words <= {*TRUE_WORDS, *FALSE_WORDS, "0", "1"} and booleans(sample).null_count() == 0:
        # A column that only ever says NO may be a country code.
        return FieldType.CATEGORY if set(sample.unique()) == {"NO"} else FieldType.BOOLEAN
    if _share(sample.str.contains(r"(?s)^(\[.*\]|\{.*\})$")) > 0.5:
        return _NESTED
    dated = times(sample, TimeStyle()).is_not_null() & numbers(sample).is_null()
    clock_time = sample.str.contains(r"^[0-9]{1,2}:[0-9]{2}:[0-9]{2}(\.[0-9]+)?$")
    if _share(dated | clock_time | sample.str.contains(EITHER_ORDER)) > 0.8:
        return _TIMESTAMP
    if _share(sample.str.count_matches(r"\s+") >= 4) > 0.5 and sample.n_unique() > max(len(sample) / 2, 10):
        return Skipped("free text")
    return _category(column)


def _category(column: pl.Series) -> FieldType | Skipped:
    values = categories(column).drop_nulls()
    if len(values) >= _ENOUGH_ROWS and values.n_unique() > 0.95 * len(values):
        return Skipped("a unique id; name it with --id to see it in alerts")
    return FieldType.CATEGORY


def _type_of_numbers(column: pl.Series, sample: pl.Series, entities: pl.Series | None) -> FieldType | Skipped:
    typed, words = numbers(column), _words(column.name)
    values = typed.drop_nulls().to_numpy()
    if len(values) == 0:  # all NaN, or all like 1,234, for which reading will ask for the decimal mark
        return FieldType.NUMBER if sample.cast(pl.String).str.contains(EITHER_MARK).any() else _EMPTY
    if _are_times(values, words) or holds_day_numbers(column):
        return _TIMESTAMP
    if (values != np.rint(values)).any():
        return FieldType.NUMBER
    if _counts_rows(values) or (entities is not None and _counts_within_entities(typed, entities)):
        return Skipped("a row counter")
    padded = sample.dtype == pl.String and _share(sample.str.contains(r"^0[0-9]{3,}$")) > 0.01
    if _named_as_code(words) or (not _named_as_amount(words) and (padded or _look_like_codes(values))):
        return _category(column)
    return FieldType.NUMBER


def _are_times(values: Floats, words: list[str]) -> bool:
    if len(values) < 2 or values.min() == values.max():
        return False
    ordered = len(values) >= _ENOUGH_ROWS and np.mean(values[1:] >= values[:-1]) > 0.95
    low, high = np.quantile(values, [0.02, 0.98])
    if any(9e8 * unit < low and high < 2.3e9 * unit for unit in (1, 1e3, 1e6, 1e9)):  # 1998 to 2042, s to ns
        return bool(_TIME_WORDS & set(words)) or (bool(ordered) and not _named_as_amount(words))
    if length := date_digits(pl.Series(values)):
        return length > 8 or "day" in words or bool(_TIME_WORDS & set(words))
    return bool(ordered) and len(words) == 1 and words[0] in _TIME_WORDS  # time since the start


def _counts_rows(values: Floats) -> bool:
    """Even steps, or steps of one that have gaps or are shuffled. A rising meter has uneven steps."""
    if len(values) < _ENOUGH_ROWS or np.abs(values).max() > 2**53:
        return False
    steps, distinct = np.diff(values), len(np.unique(values))
    unique = distinct > 0.98 * len(values) and np.mean(steps == 0) <= 0.02
    dense = np.ptp(values) < 1.5 * distinct
    return _are_even(steps) or bool(unique and (dense or np.mean(steps == 1) > 0.5))


def _counts_within_entities(values: pl.Series, entities: pl.Series) -> bool:
    table = pl.DataFrame({"value": values, "entity": entities})
    steps = table.select(pl.col("value").diff().over("entity")).to_series().drop_nulls().to_numpy()
    return len(steps) >= _ENOUGH_ROWS and _are_even(steps)


def _are_even(steps: Floats) -> bool:
    return bool(np.median(steps) > 0 and np.mean(steps == np.median(steps)) > 0.99)


def _named_as_code(words: list[str]) -> bool:
    """Such as `zip`, `merchant` or `order_no`."""
    ending = _ENTITY_WORD if len(words) == 1 else _NUMBERED_ENDING
    return bool(words and (_CODE_ENDING.fullmatch(words[-1]) or ending.fullmatch(words[-1])))


def _named_as_amount(words: list[str]) -> bool:
    return any(map(_AMOUNT_WORD.fullmatch, words))


def _look_like_codes(values: Floats) -> bool:
    """Whether whole numbers are identifiers: too long for a float, or of one length and randomly spread."""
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
    if low >= 1e11 and len(distinct) == len(values) and high > 2 * low:  # such as card numbers
        return bool(np.abs(np.diff(values)).mean() > (high - low) / 4)
    # Postal codes and the like recur, lie at irregular distances, and jump from row to row. A coarse sensor
    # also repeats its values, but they lie on a grid or change smoothly.
    gaps = np.diff(distinct)
    repeated = len(distinct) >= 5 and np.mean(counts == 1) < 0.5 and len(distinct) < len(values) / 10
    scattered = len(distinct) < (high - low) / 20 and np.std(gaps) > 0.8 * np.mean(gaps)
    off_grid = np.mean(np.abs(gaps / gaps.min() - np.rint(gaps / gaps.min())) > 0.1) > 0.3 or gaps.min() <= 2
    smooth = np.mean(np.diff(values) ** 2) < 0.2 * values.var()
    return bool(repeated and scattered and off_grid and not smooth)


def _words(name: str) -> list[str]:
    """The words in the last part of a dotted name: `order.CustomerID` gives customer and id."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name.rsplit(".")[-1])]


def _share(flags: pl.Series) -> float:
    return float(flags.sum()) / len(flags)
