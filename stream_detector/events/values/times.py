"""Times from columns of any plain type, as microseconds since 1970. Null marks what cannot be read."""

import re
from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl

from stream_detector.arrays import Flags, Floats
from stream_detector.errors import UserError
from stream_detector.events.schema import TimeStyle
from stream_detector.events.values.scalars import in_stages, nulls, numbers
from stream_detector.settings.reading import DateOrder

EITHER_ORDER = r"^\s*([0-9]{1,2})[/-]([0-9]{1,2})[/-]([0-9]{4}|[0-9]{2})\b"
"""A date such as 01/02/2024. Only a whole file can show whether the day or the month is first."""
DOTTED_DATE = r"^\s*([0-9]{1,2})\.([0-9]{1,2})\.([0-9]{4})\b"

_LATEST = 250_000_000_000 * 10**6  # short of the year 10000, which no datetime can hold
_EARLIEST = -30_610_224_000 * 10**6  # the year 1000, or 01-02-24 would be read as in the year 1
_UNIT_BOUNDS = np.array([1e11, 1e14, 1e17])
"""The sizes at which a count since 1970 is taken as milliseconds, microseconds and nanoseconds."""
_MICROSECONDS_IN_UNIT = np.array([1e6, 1e3, 1, 1e-3])
_DATE_LENGTHS = (8, 10, 12, 14, 17)
"""The digits of a date that goes down to the day, the hour, the minute, the second or the millisecond."""
_TO_THE_SECOND = 14
"""As milliseconds, a date of this length would be near the year 2600, so it is never in doubt."""
_HOUR = 3_600_000_000

_Reader = Callable[[pl.Series], pl.Series]
_LOCAL_OR_EPOCH = re.compile(r"[\d-]{10}(?:( )|(T))[\d:.]+|([\d.]+)")
_COULD_BE_TIME = r"[0-9]{4}|^[^a-zA-Z]*[0-9][^a-zA-Z]*$|[0-9.][eE]"
_WRITTEN = (
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?<date>.+?)"
    r"(?:(?:T|,? +)(?<hour>[0-9]{1,2}):(?<minute>[0-5][0-9])(?::(?<second>[0-5][0-9](?:[.,][0-9]+)?))?"
    r" ?(?<half>[ap]m)? ?(?<zone>Z|UTC|GMT)?(?:(?<sign>[+-])(?<hours>[01][0-9]):?(?<minutes>[0-5][0-9])?)?"
    r"(?:\[[\w/+-]+\])?)?$"
)
_BASIC_ISO = r"^([0-9]{4})([0-9]{2})([0-9]{2})[T _-]([0-9]{2}):?([0-9]{2})"
_DATES = ("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d %B %Y", "%d-%B-%Y", "%B %d, %Y", "%B %d %Y")


def times(values: pl.Series, style: TimeStyle) -> pl.Series:
    if values.dtype == pl.String:
        return _within_range(_from_text(values, style))
    if isinstance(values.dtype, pl.Datetime) and values.dtype.time_zone:
        return _within_range(values.dt.epoch("us"))
    if values.dtype in (pl.Datetime, pl.Date):
        return _in_utc(values.cast(pl.Datetime("us"), strict=False), style.time_zone)
    return _from_numbers(values, style)


def year_first(dates: pl.Series, order: DateOrder) -> pl.Series:
    """Rewrite 01/02/2024, 01-02-24 and 01.02.2024 as ISO 8601 dates, and leave other text alone."""
    iso = "$3-$2-$1" if order == "day-first" else "$3-$1-$2"
    reordered = dates.str.replace(EITHER_ORDER, iso).str.replace(DOTTED_DATE, iso)
    with_century = reordered.str.replace(r"^([7-9][0-9]-)", "19$1").str.replace(r"^([0-6][0-9]-)", "20$1")
    return with_century.zip_with((reordered != dates).fill_null(False), dates)


def date_digits(column: pl.Series) -> int | None:
    """The length of a column's numbers, if nearly all of them are dates such as 20240115."""
    counts = numbers(column).drop_nulls().to_numpy()
    for length in _DATE_LENGTHS:
        candidates = counts[_begin_with_a_year(counts, length)]
        if len(candidates) and _digit_dates(candidates, length, "UTC").count() > 0.95 * len(counts):
            return length
    return None


def holds_day_numbers(column: pl.Series) -> bool:
    """Whether a column holds a spreadsheet's days since 1900, for dates from 1982 to 2064.

    Seconds since a start can be as large. So the name must say "date", or most values have over 4 decimals.
    """
    name, first = column.name.lower(), column.head(1000)
    if "date" not in name and "time" not in name:
        return False
    if first.dtype == pl.String and first.str.contains(":|-").all():  # they are slow to fail as numbers
        return False
    days = numbers(first).drop_nulls().to_numpy()
    if len(days) <= first.count() / 2 or days.min() < 30_000 or days.max() > 60_000:
        return False
    return bool(re.search("(?<!up)date", name) or np.mean(days.round(4) != days) > 0.5)


def refuse_day_numbers(column: pl.Series) -> None:
    """They would be read as seconds, and every event would seem to come at once."""
    if holds_day_numbers(column):
        raise UserError(
            f"column {column.name!r} holds a spreadsheet's day numbers; format it as dates and save it again"
        )


def _within_range(micros: pl.Series) -> pl.Series:
    low, high = micros.min(), micros.max()
    if isinstance(low, int) and isinstance(high, int) and (low < _EARLIEST or high > _LATEST):
        return micros.set(~micros.is_between(_EARLIEST, _LATEST).fill_null(True), None)
    return micros


def _from_text(text: pl.Series, style: TimeStyle) -> pl.Series:
    """Tries the common shapes, the first value's first. No text fits two, so order only saves time."""
    spaced = partial(_local, zone=style.time_zone, pattern="%Y-%m-%d %H:%M:%S%.f")
    joined = partial(spaced, pattern="%Y-%m-%dT%H:%M:%S%.f")
    readers: list[_Reader] = [_with_offset, spaced, joined, partial(_from_numbers, style=style)]
    shape = _LOCAL_OR_EPOCH.fullmatch(str(text.first()))  # its groups are numbered as the readers are
    likeliest = readers.pop(shape.lastindex or 0) if shape else readers.pop(0)

    def others(rest: pl.Series) -> pl.Series:
        if not rest.str.contains(_COULD_BE_TIME).any():  # words are slow to fail as times
            return nulls(len(rest), pl.Int64())
        return in_stages(rest, *readers, partial(_written, style=style))

    return in_stages(text, likeliest, others)


def _with_offset(text: pl.Series) -> pl.Series:
    return text.str.to_datetime("%+", time_unit="us", strict=False, cache=False).to_physical()


def _local(text: pl.Series, zone: str, pattern: str) -> pl.Series:
    local = text.str.to_datetime(pattern, time_unit="us", strict=False, cache=False)
    return _in_utc(local, zone)


def _in_utc(local: pl.Series, zone: str) -> pl.Series:
    """An hour that the clocks repeat is the earlier one, and one that they skip keeps the old offset."""
    micros = _within_range(local.to_physical())  # polars panics on zones in far years

    def shifted(micros: pl.Series, by: int) -> pl.Series:
        moved = (micros - by).cast(pl.Datetime("us"))
        return moved.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null").to_physical() + by

    return micros if zone == "UTC" else in_stages(micros, partial(shifted, by=0), partial(shifted, by=_HOUR))


def _from_numbers(values: pl.Series, style: TimeStyle) -> pl.Series:
    """Counts since 1970, except for those that spell a date, such as 20240115103000."""
    floats = values.cast(pl.Float64, strict=False) if values.dtype == pl.String else numbers(values)
    counts = floats.to_numpy()
    micros = _epochs(counts)
    for length in {_TO_THE_SECOND, style.date_digits or _TO_THE_SECOND}:
        if len(rows := np.flatnonzero(_begin_with_a_year(counts, length))):
            micros.scatter(rows, _digit_dates(counts[rows], length, style.time_zone))
    return micros


def _begin_with_a_year(counts: Floats, length: int) -> Flags:
    """Which numbers have this many digits, of which the first four are from 1900 to 2099."""
    year = 10.0 ** (length - 4)
    return (counts >= 1900 * year) & (counts < 2100 * year)


def _digit_dates(counts: Floats, length: int, zone: str) -> pl.Series:
    to_the_second = counts * 10.0 ** (_TO_THE_SECOND - length)
    digits = pl.Series(to_the_second.astype(np.int64)).cast(pl.String)
    milliseconds = np.rint(to_the_second % 1 * 1000).astype(np.int64)  # a float this large holds no more
    return _local(digits, zone, "%Y%m%d%H%M%S") + pl.Series(milliseconds * 1000)


def _epochs(counts: Floats) -> pl.Series:
    """Seconds to nanoseconds, told apart by size: every unit is right from 1973 to the year 5138."""
    micros = np.rint(counts * _MICROSECONDS_IN_UNIT[_UNIT_BOUNDS.searchsorted(np.abs(counts), "right")])
    micros[(micros < _EARLIEST) | (micros > _LATEST)] = np.nan
    return pl.Series(micros).cast(pl.Int64, strict=False)


def _written(text: pl.Series, style: TimeStyle) -> pl.Series:
    """Dates as people write them, with or without a clock time and an offset."""
    text = text.str.strip_chars().str.replace(_BASIC_ISO + "(?::?([0-9]{2}))", "$1-$2-$3 $4:$5:$6")
    text = text.str.replace(_BASIC_ISO, "$1-$2-$3 $4:$5")
    if style.date_order:
        text = year_first(text, style.date_order)
    parts = text.str.extract_groups(_WRITTEN).struct.unnest()

    def part(name: str) -> pl.Expr:
        return pl.col(name).str.replace(",", ".", literal=True).cast(pl.Float64).fill_null(0)

    dates = [pl.col("date").str.to_date(pattern, strict=False) for pattern in _DATES]
    date = pl.coalesce(pl.when(date.dt.year().is_between(1000, 9999)).then(date) for date in dates)
    half = pl.col("half").str.to_lowercase()
    hour = pl.when(half.is_null()).then(part("hour")).otherwise(part("hour") % 12 + (half == "pm") * 12)
    clock = pl.when(part("hour") < 24).then((hour * 60 + part("minute")) * 60 + part("second"))
    offset = (part("hours") * 60 + part("minutes")) * pl.when(pl.col("sign") == "-").then(-60).otherwise(60)
    local, offsets, zoned = parts.select(
        local=date.cast(pl.Int64) * 24 * _HOUR + (clock * 1e6).round().cast(pl.Int64),
        offset=offset.cast(pl.Int64) * 1_000_000,
        zoned=pl.col("zone").is_not_null() | pl.col("sign").is_not_null(),
    )
    written = (local - offsets).zip_with(zoned, _in_utc(local.cast(pl.Datetime("us")), style.time_zone))
    return written.fill_null(_from_numbers(text, style))
