"""The decimal mark and the date order of each CSV column, which one cell cannot always show.

A column is read by its own cells and the user's settings. Where those do not settle it, it is refused.
Cells are rewritten as 1234.5 and 2024-01-31 as they are read, so a replayed file means what the file does.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import polars as pl

from stream_detector.events.values.scalars import MISSING_WORDS
from stream_detector.events.values.times import DOTTED_DATE, EITHER_ORDER, year_first
from stream_detector.settings.reading import DateOrder, ReadingSettings

_SIGNS = r"[\s\p{Sc}%()+\u2212-]*"
_NUMBER_END = f"(?:[eE][+-]?[0-9]+)?{_SIGNS}$"
_WITH_COMMA = rf"^{_SIGNS}(?:[1-9][0-9]?[0-9]?(?:\.[0-9]{{3}})+|[0-9][0-9\s']*)(?:,[0-9]+)?{_NUMBER_END}"
_COMMA_GROUPS = r"[1-9][0-9]{0,2}(?:,[0-9]{2,3})*,[0-9]{3}"
_WITH_POINT = rf"^{_SIGNS}(?:{_COMMA_GROUPS}|[0-9][0-9\s']*)(?:\.[0-9]+)?{_NUMBER_END}"
_IP_ADDRESS = r"^\s*(?:(?:25[0-5]|2[0-4][0-9]|1?[0-9]{1,2})(?:\.|\s*$)){4}$"
_OVER_12, _UP_TO_12 = "(?:1[3-9]|[2-9][0-9])", "(?:0?[0-9]|1[0-2])"
_MAJORITY = 10
"""One way to read a column wins if this many times more cells need it than need the other way."""
_USUAL_SHARE = 0.8
"""A column holds numbers, or dates, if this share of its cells do."""

_matches = pl.col(" value").str.contains
_IS_DATE = _matches(EITHER_ORDER) | _matches(DOTTED_DATE)
_NUMBER_FORMS = {
    "1234": _matches(_WITH_COMMA) & _matches(_WITH_POINT) & ~_matches("[.,]"),
    "1,234": _matches(_WITH_COMMA) & _matches(_WITH_POINT) & _matches(",", literal=True),
    "1.234": _matches(_WITH_COMMA) & _matches(_WITH_POINT),
    "comma": _matches(_WITH_COMMA) & _matches(",", literal=True),
    "1.234.567": _matches(_WITH_COMMA) & ~_matches(_IP_ADDRESS),
    "point": _matches(_WITH_POINT),
}
"""A cell has the first form that it matches. Those named by an example do not show the mark or the order."""
_DATE_FORMS = {
    "day-first": _matches(rf"^\s*{_OVER_12}[./-]{_UP_TO_12}[./-]") & _IS_DATE,
    "month-first": _matches(rf"^\s*{_UP_TO_12}[./-]{_OVER_12}[./-]") & _IS_DATE,
    "01/02/2024": _matches(EITHER_ORDER),
    "01.02.2024": _matches(DOTTED_DATE),
}


@dataclass
class Locale:
    """Each part is by column."""

    marks: dict[str, str] = field(default_factory=dict)
    orders: dict[str, DateOrder] = field(default_factory=dict)
    ambiguities: dict[str, str] = field(default_factory=dict)
    """Why a column cannot be read, and the setting that settles it."""

    def rewrite(self, frame: pl.DataFrame) -> pl.DataFrame:
        pointed = [frame[name] for name, mark in self.marks.items() if mark == "point"]
        has_groups = bool(pointed) and pl.concat(pointed).str.contains(",", literal=True).any()
        return frame.with_columns(
            *(map(_without_groups, pointed) if has_groups else ()),
            *(_comma_to_point(frame[name]) for name, mark in self.marks.items() if mark == "comma"),
            *(year_first(frame[name], order) for name, order in self.orders.items()),
        )


def find_locale(frames: Iterable[pl.DataFrame], reading: ReadingSettings) -> Locale:
    """Reads past the first frame only while later cells could settle a column or make it ambiguous."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    locale, unsettled = Locale(), None
    for frame in frames:
        for name, form, count in _count_forms(frame[list(unsettled)] if unsettled else frame):
            counts[name][form] += count
        empty = {name for name in frame.columns if name not in counts}
        numbers, dates = _mostly(_NUMBER_FORMS, counts), _mostly(_DATE_FORMS, counts)
        has_decimal_commas = any(_shown_mark(forms) == "comma" for forms in numbers.values())
        locale = Locale()
        _decide_marks(locale, numbers, reading.decimal, has_decimal_commas)
        _decide_orders(locale, dates, reading.date_order)

        unsettled = {*empty, *numbers, *dates} - {*locale.marks, *locale.orders}
        needs_more = locale.ambiguities or unsettled & {*dates} or (unsettled and has_decimal_commas)
        if not needs_more and not (empty and (reading.decimal or reading.date_order)):
            break
    return locale


def _count_forms(frame: pl.DataFrame) -> list[tuple[str, str, int]]:
    """For each column and form, how many cells have it. A cell with no form is `text`."""
    forms = [pl.when(test).then(pl.lit(form)) for form, test in (_DATE_FORMS | _NUMBER_FORMS).items()]
    # The columns are stacked under names that no header can have, and then matched all at once.
    cells = frame.unpivot(variable_name="", value_name=" value").lazy().filter(~_matches(MISSING_WORDS))
    counts = cells.group_by("", form=pl.coalesce(*forms, pl.lit("text"))).len()
    return counts.collect().rows()


def _mostly(wanted: Iterable[str], counts: dict[str, Counter[str]]) -> dict[str, Counter[str]]:
    """The columns whose cells mostly have the wanted forms."""
    return {
        name: forms
        for name, forms in counts.items()
        if sum(forms[form] for form in wanted) >= _USUAL_SHARE * forms.total()
    }


def _shown_mark(forms: Counter[str]) -> str | None:
    """The decimal mark that a column's own cells show.

    One stray 4,5 must not turn a column of 4.239 into thousands. So the cells that show a mark must also be
    at least a tenth as many as those that the mark would make a thousand times larger.
    """
    for mark, other, enlarged in ("point", "comma", "1,234"), ("comma", "point", "1.234"):
        if forms[mark] > _MAJORITY * forms[other] and _MAJORITY * forms[mark] >= forms[enlarged]:
            return mark
    return None


def _decide_marks(
    locale: Locale, numbers: dict[str, Counter[str]], setting: str | None, has_decimal_commas: bool
) -> None:
    """1.234 has a decimal point, unless something in the file suggests that points group thousands."""
    cure = "set --decimal point or --decimal comma"
    for name, forms in numbers.items():
        grouped = has_decimal_commas or forms["comma"] or (forms["1.234"] and forms["1.234.567"])
        if mark := _shown_mark(forms) or setting:
            locale.marks[name] = mark
        elif forms["1,234"]:
            locale.ambiguities[name] = f"has numbers such as 1,234; {cure}"
        elif grouped and (forms["1.234"] or forms["1.234.567"]):
            locale.ambiguities[name] = f"has numbers such as 1.234; {cure}"


def _decide_orders(locale: Locale, dates: dict[str, Counter[str]], setting: DateOrder | None) -> None:
    """Dates such as 01.02.2024 are not ambiguous: with nothing to say otherwise, the day is first."""
    cure = "set --date-order day-first or month-first"
    for name, forms in dates.items():
        if setting:
            locale.orders[name] = setting
        elif forms["day-first"] > _MAJORITY * forms["month-first"]:
            locale.orders[name] = "day-first"
        elif forms["month-first"] > _MAJORITY * forms["day-first"]:
            locale.orders[name] = "month-first"
        elif forms["01/02/2024"] or forms["month-first"]:
            locale.ambiguities[name] = f"has dates such as 01/02/2024; {cure}"


def _without_groups(cells: pl.Series) -> pl.Series:
    ungrouped = cells.str.replace_all(",", "", literal=True)
    return ungrouped.zip_with(cells.str.contains(_WITH_POINT).fill_null(False), cells)


def _comma_to_point(cells: pl.Series) -> pl.Series:
    pointed = cells.str.replace_all(r"[.\s']", "").str.replace(",", ".", literal=True)
    marked = cells.str.contains(_WITH_COMMA) & cells.str.contains("[.,]")  # a card number keeps its spaces
    return pointed.zip_with(marked.fill_null(False), cells)
