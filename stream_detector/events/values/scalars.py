"""Numbers, booleans and categories from columns of any plain type. Null marks what cannot be read.

Each reader takes the usual spelling in one cheap step and spends more only on the values left over, so
the result for a value never depends on the values around it.
"""

import math
from collections.abc import Callable

import numpy as np
import polars as pl

from stream_detector.arrays import Integers

TRUE_WORDS = ["true", "yes", "t", "y", "on"]
FALSE_WORDS = ["false", "no", "f", "n", "off"]

_WORDS = dict.fromkeys(TRUE_WORDS, True) | dict.fromkeys(FALSE_WORDS, False)
MISSING_WORDS = r"(?i)^\s*(|-|\?|na|#?n/a|null|none|nil|nat|\\n)\s*$"
_UNTIDY = r"^\s|\s$|^$|\.0+$|[eE]\+|[^\x00-\x7f]"
"""Text that `_tidied` may change: outer spaces, nothing, a whole number as a float, or not ASCII."""
_ALWAYS_TIDY = bytes(set(range(ord("!"), 0x7F)) - set(b".+"))
_COMMA_GROUPS = r"^-?\d{1,3}((,\d{2,3})*,\d{3}\.\d+|(,\d{2,3})+,\d{3})$"  # 1,234.5 or 12,34,567
_DOLLAR_GROUPS = r"[$£¥]-?\d{1,3},\d{3}\)?$"  # $1,234
_DECIMAL_COMMA = r"^-?(\d{1,3}(\.\d{3})+|\d+),\d+$"  # 1.234,5 or 12,5
EITHER_MARK = r"^\s*-?[1-9][0-9]{0,2},[0-9]{3}\s*$"  # 1,234, whose comma may group digits or mark decimals


def in_stages(text: pl.Series, *readers: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Give each reader the values that those before it could not read."""
    result = readers[0](text)
    if len(readers) == 1 or result.null_count() == text.null_count():
        return result
    if result.null_count() == len(text):
        return in_stages(text, *readers[1:])
    left = unread(text, result)
    rest = in_stages(text[left], *readers[1:])
    return result.scatter(left, rest) if rest.count() else result


def unread(raw: pl.Series, typed: pl.Series) -> Integers:
    """Where `raw` has a value and `typed` has none."""
    lost = typed.is_null()
    return np.flatnonzero((lost ^ raw.is_null() if raw.null_count() else lost).to_numpy())


def numbers(values: pl.Series) -> pl.Series:
    if values.dtype == pl.String:
        values = in_stages(values, _plain_numbers, _other_numbers)
    elif not values.dtype.is_numeric():
        return nulls(len(values), pl.Float64())
    values = values.cast(pl.Float64)
    if math.isfinite(values.sum()):  # cheaper than asking each value
        return values
    return values.set(~values.is_finite().fill_null(True), None)


def booleans(values: pl.Series) -> pl.Series:
    if values.dtype == pl.Boolean:
        return values
    if values.dtype == pl.String:
        return in_stages(values, _words, lambda text: booleans(numbers(text)))
    return numbers(values).replace_strict({0.0: False, 1.0: True}, default=None, return_dtype=pl.Boolean)


def categories(values: pl.Series) -> pl.Series:
    """Text, with whole numbers written one way: 91750, 91750.0 and "91750.0" are all "91750"."""
    if values.dtype.is_nested():
        return nulls(len(values), pl.String())
    if values.dtype.is_float():
        whole = values.cast(pl.Int128, strict=False)
        return whole.cast(pl.String).zip_with((whole == values).fill_null(False), values.cast(pl.String))
    if values.dtype != pl.String:
        return values.cast(pl.String)
    untidy = values.str.contains(_UNTIDY)
    if not untidy.any():
        return values
    rows = untidy.arg_true()
    return values.clone().scatter(rows, _tidied(values.gather(rows)))


def needs_no_tidying(texts: bytes) -> bool:
    """True only if `categories` would leave these texts, joined together, as they are. Empty ones aside."""
    return not texts.translate(None, _ALWAYS_TIDY)


def missing(text: pl.Series) -> pl.Series:
    """True for the words that exports write in place of null."""
    return text.str.contains(MISSING_WORDS)


def nulls(length: int, dtype: pl.DataType) -> pl.Series:
    return pl.Series([None], dtype=dtype).new_from_index(0, length)


def _plain_numbers(text: pl.Series) -> pl.Series:
    return text.cast(pl.Float64, strict=False)


def _other_numbers(text: pl.Series) -> pl.Series:
    """Words and amounts such as $12.5 are dealt with first, since `_written_numbers` is ten times slower."""
    if not text.str.contains(r"\d").any():
        return nulls(len(text), pl.Float64())
    return in_stages(text, lambda rest: _plain_numbers(rest.str.strip_chars(" \t$€£¥%")), _written_numbers)


def _written_numbers(text: pl.Series) -> pl.Series:
    """Reads (12.5) and 12.5- as negative, digit groups and decimal commas. 1,234 is left unread."""
    bare = (
        text.str.replace_all(r"(\d)[\s'\u2019](\d{3})", "$1$2")
        .str.replace_all(r"(\d)[\s'\u2019](\d{3})", "$1$2")  # again, as neighbouring matches overlap
        .str.replace_all(r"\s*[\p{Sc}%]\s*|^\s+|\s+$", "")
        .str.replace("\u2212", "-", literal=True)
        .str.replace(r"^\(([\d.,]+)\)$|^([\d.,]+)-$", "-$1$2")
    )
    grouped = bare.str.contains(_COMMA_GROUPS) | text.str.contains(_DOLLAR_GROUPS)
    decimal = bare.str.contains(_DECIMAL_COMMA) & ~bare.str.contains(EITHER_MARK)
    pointed = bare.str.replace_all(".", "", literal=True).str.replace(",", ".", literal=True)
    ungrouped = bare.str.replace_all(",", "", literal=True)
    return _plain_numbers(ungrouped.zip_with(grouped, pointed.zip_with(decimal, bare)))


def _words(text: pl.Series) -> pl.Series:
    words = text.str.strip_chars().str.to_lowercase()
    return words.replace_strict(_WORDS, default=None, return_dtype=pl.Boolean)


def _tidied(text: pl.Series) -> pl.Series:
    """Undo what a spreadsheet does to a code such as 91750: 91 750, 91750.0 or 9.175E+04."""
    grouped = text.str.contains(r"^\s*-?[0-9]{1,3}([\u00a0\u202f][0-9]{3})+(\.0+)?\s*$")
    text = text.str.replace_all(r"\s", "").zip_with(grouped, text)
    text = text.str.normalize("NFKC").str.replace("^\u2212", "-").str.strip_chars()
    text = text.str.replace(r"^(-?\d+)\.0+$", "$1")
    exponent = text.str.contains(r"^-?[0-9](\.[0-9]+)?[eE]\+[0-9]+$")
    if exponent.any():
        text = categories(_plain_numbers(text)).zip_with(exponent, text)
    return text.set(text == "", None)
