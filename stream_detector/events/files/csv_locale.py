"""Decimal marks and date orders: what one cell cannot show, but its column can.

A column is read by its own cells and the user's settings, never by its neighbours. Its cells are rewritten in
the plain spelling as they are read, so a replayed file means what the file does.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import polars as pl

from stream_detector.events.values.scalars import missing
from stream_detector.events.values.times import DOTTED_DATE, EITHER_ORDER, year_first
from stream_detector.settings.reading import DateOrder, ReadingSettings


def _number(digits: str) -> str:
    signs = r"[\s\p{Sc}%()+\u2212-]*"
    return f"^{signs}(?:{digits})(?:[eE][+-]?[0-9]+)?{signs}$".replace(r"\d", "[0-9]")


EITHER_MARK = r"^\s*-?[1-9][0-9]{0,2},[0-9]{3}\s*$"
_WITH_COMMA = _number(r"(?:[1-9]\d{0,2}(?:\.\d{3})+|\d[\d\s']*)(?:,\d+)?")
_WITH_POINT = _number(r"(?:[1-9]\d{0,2}(?:,\d{2,3})*,\d{3}|\d[\d\s']*)(?:\.\d+)?")
_IP_ADDRESS = r"^\s*(?:(?:25[0-5]|2[0-4][0-9]|1?[0-9]{1,2})(?:\.|\s*$)){4}$"
_ROWS_SEEN = 200
_CELLS_COUNTED = 50_000
_MAJORITY = 10
"""One reading of a column wins if this many times more cells need it than need the other."""
_CELL = pl.col("value")

Counts = dict[str, Counter[str]]
"""For each column, how many of its cells have each form."""


@dataclass
class Spelling:
    marks: dict[str, str] = field(default_factory=dict)
    orders: dict[str, DateOrder] = field(default_factory=dict)
    doubts: dict[str, str] = field(default_factory=dict)
    """Why a column cannot be read, and the setting that settles it."""

    def rewrite(self, frame: pl.DataFrame) -> pl.DataFrame:
        pointed = [name for name, mark in self.marks.items() if mark == "point"]
        if pointed and not pl.concat([frame[name] for name in pointed]).str.contains(",", literal=True).any():
            pointed = []
        return frame.with_columns(
            *(_ungrouped(frame[name]) for name in pointed),
            *(_pointed(frame[name]) for name, mark in self.marks.items() if mark == "comma"),
            *(year_first(frame[name], order) for name, order in self.orders.items()),
        )


def find_spelling(frames: Iterable[pl.DataFrame], reading: ReadingSettings) -> Spelling:
    """Reads past the first frame only while later cells could settle a column or put it in doubt."""
    numbers: Counts = {}
    dates: Counts = {}
    spelling, unseen = Spelling(), None
    for frame in frames:
        unseen = frame.columns if unseen is None else unseen
        kinds = _kinds(frame, unseen)
        unseen = [name for name in unseen if name not in kinds]
        numbers |= {name: Counter() for name, kind in kinds.items() if kind == "number"}
        dates |= {name: Counter() for name, kind in kinds.items() if kind == "date"}
        _count_numbers(frame, numbers)
        _count_dates(frame, dates)

        spelling = Spelling()
        has_decimal_commas = any(_mark(forms) == "comma" for forms in numbers.values())
        _decide_marks(spelling, numbers, reading.decimal, has_decimal_commas)
        _decide_orders(spelling, dates, reading.date_order)
        undecided = dates.keys() - spelling.orders.keys()
        if has_decimal_commas:
            undecided |= numbers.keys() - spelling.marks.keys()
        if has_decimal_commas or reading.decimal or reading.date_order:
            undecided |= set(unseen)
        if not (spelling.doubts or undecided):
            break
    return spelling


def _cells(frame: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """The columns end to end, as `name` and `value`, so that thousands cost the same few calls as one."""
    owners = pl.Series("name", names).gather(
        pl.int_range(frame.height * len(names), eager=True) // max(frame.height, 1)
    )
    return pl.DataFrame([owners, pl.concat(frame[names].get_columns()).alias("value")]).drop_nulls()


def _kinds(frame: pl.DataFrame, names: list[str]) -> dict[str, str]:
    """`number`, `date` or `text`, for each of these columns that has a value in this frame."""
    if not names:
        return {}
    sample = (
        frame[names].select(pl.all().drop_nulls().head(_ROWS_SEEN).implode()).unpivot(variable_name="name")
    )
    cells = sample.explode("value").drop_nulls()
    number = (_CELL.str.contains(_WITH_POINT) | _CELL.str.contains(_WITH_COMMA)) & ~_CELL.str.contains(
        _IP_ADDRESS
    )
    date = _CELL.str.contains(EITHER_ORDER) | _CELL.str.contains(DOTTED_DATE)
    shares = (
        cells.filter(~missing(cells["value"]))
        .select("name", number=number, date=date)
        .group_by("name")
        .mean()
    )
    return {
        name: "number" if numbers >= 0.8 else "date" if dates >= 0.8 else "text"
        for name, numbers, dates in shares.iter_rows()
    }


def _count_numbers(frame: pl.DataFrame, counts: Counts) -> None:
    """A cell shows a decimal `comma` or `point`, or has one of three forms that show neither."""
    if not counts:
        return
    cells = _cells(frame, list(counts))
    has_comma = _CELL.str.contains(",", literal=True)
    comma, point = _CELL.str.contains(_WITH_COMMA), _CELL.str.contains(_WITH_POINT)
    form = (
        pl.when(comma & point)
        .then(pl.when(has_comma).then(pl.lit("1,234")).otherwise(pl.lit("1.234")))
        .when(comma)
        .then(pl.when(has_comma).then(pl.lit("comma")).otherwise(pl.lit("1.234.567")))
        .when(point)
        .then(pl.lit("point"))
    )
    # Cells with commas are sampled apart, so that a few are not lost among many with points.
    for marked in cells.filter(has_comma), cells.filter(_CELL.str.contains(".", literal=True) & ~has_comma):
        step = len(marked) // _CELLS_COUNTED + 1
        forms = marked.gather_every(step).group_by("name", form.alias("form")).len().drop_nulls()
        for name, its_form, count in forms.iter_rows():
            counts[name][its_form] += count * step


def _count_dates(frame: pl.DataFrame, counts: Counts) -> None:
    for name, forms in counts.items():
        parts = frame[name].str.extract_groups(r"^\s*([0-9]{1,2})[./-]([0-9]{1,2})[./-]")
        first, second = parts.struct.unnest().cast(pl.Int8)
        forms["day-first"] += int(((first > 12) & (second <= 12)).sum())
        forms["month-first"] += int(((second > 12) & (first <= 12)).sum())
        forms["01/02/2024"] += int(frame[name].str.contains(EITHER_ORDER).sum())


def _mark(forms: Counter[str]) -> str | None:
    """The decimal mark that a column's own cells show.

    A stray cell must not make all the others a thousand times larger, so it is weighed against those too.
    """
    for mark, other, enlarged in ("point", "comma", "1,234"), ("comma", "point", "1.234"):
        if forms[mark] > _MAJORITY * forms[other] and _MAJORITY * forms[mark] >= forms[enlarged]:
            return mark
    return None


def _decide_marks(spelling: Spelling, numbers: Counts, setting: str | None, has_decimal_commas: bool) -> None:
    """1.234 has a decimal point, unless something in the file suggests that points group thousands."""
    cure = "set --decimal point or --decimal comma"
    for name, forms in numbers.items():
        grouped = has_decimal_commas or forms["comma"] or (forms["1.234"] and forms["1.234.567"])
        if mark := _mark(forms) or setting:
            spelling.marks[name] = mark
        elif forms["1,234"]:
            spelling.doubts[name] = f"has numbers such as 1,234; {cure}"
        elif grouped and (forms["1.234"] or forms["1.234.567"]):
            spelling.doubts[name] = f"has numbers such as 1.234; {cure}"


def _decide_orders(spelling: Spelling, dates: Counts, setting: DateOrder | None) -> None:
    """Dates such as 01.02.2024 are in no doubt: with nothing to say otherwise, the day is first."""
    for name, forms in dates.items():
        if setting:
            spelling.orders[name] = setting
        elif forms["day-first"] > _MAJORITY * forms["month-first"]:
            spelling.orders[name] = "day-first"
        elif forms["month-first"] > _MAJORITY * forms["day-first"]:
            spelling.orders[name] = "month-first"
        elif forms["01/02/2024"] or forms["month-first"]:
            spelling.doubts[name] = "has dates such as 01/02/2024; set --date-order day-first or month-first"


def _ungrouped(cells: pl.Series) -> pl.Series:
    ungrouped = cells.str.replace_all(",", "", literal=True)
    return ungrouped.zip_with(cells.str.contains(_WITH_POINT).fill_null(False), cells)


def _pointed(cells: pl.Series) -> pl.Series:
    pointed = cells.str.replace_all(r"[.\s']", "").str.replace(",", ".", literal=True)
    marked = cells.str.contains(_WITH_COMMA) & cells.str.contains("[.,]")  # a card number keeps its spaces
    return pointed.zip_with(marked.fill_null(False), cells)
