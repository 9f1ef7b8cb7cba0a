"""Decimal marks and date orders: what one cell cannot show, but its column can.

Cells are rewritten in the plain spelling as they are read, so a replayed file means what the file does.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import polars as pl

from stream_detector.events.times import EITHER_ORDER
from stream_detector.settings.reading import ReadingSettings


def _number(digits: str) -> str:
    signs = r"[\s\p{Sc}%()+\u2212-]*"
    return f"^{signs}(?:{digits})(?:[eE][+-]?[0-9]+)?{signs}$".replace(r"\d", "[0-9]")


EITHER_MARK = r"^\s*-?[1-9][0-9]{0,2},[0-9]{3}\s*$"
_NUMERIC = _number(r"\d[\d.,\s']*")
_WITH_COMMA = _number(r"(?:[1-9]\d{0,2}(?:\.\d{3})+|\d[\d\s']*)(?:,\d+)?")
_WITH_POINT = _number(r"(?:[1-9]\d{0,2}(?:,\d{2,3})*,\d{3}|\d[\d\s']*)(?:\.\d+)?")
_ROWS_SEEN = 200
_CELL = pl.col("value")

Votes = dict[str, Counter[str]]


@dataclass
class Spelling:
    marks: dict[str, str] = field(default_factory=dict)
    orders: dict[str, str] = field(default_factory=dict)
    doubts: dict[str, str] = field(default_factory=dict)
    """Why a column cannot be read, and the setting that settles it."""

    def rewrite(self, frame: pl.DataFrame) -> pl.DataFrame:
        pointed = [name for name, mark in self.marks.items() if mark == "point"]
        if pointed and not pl.concat([frame[name] for name in pointed]).str.contains(",", literal=True).any():
            pointed = []
        return frame.with_columns(
            *(_ungrouped(frame[name]) for name in pointed),
            *(_pointed(frame[name]) for name, mark in self.marks.items() if mark == "comma"),
            *(_year_first(frame[name], order) for name, order in self.orders.items()),
        )


def find_spelling(frames: Iterable[pl.DataFrame], reading: ReadingSettings) -> Spelling:
    """Reads past the first frame only while a column is in doubt."""
    marks: Votes = defaultdict(Counter)
    orders: Votes = defaultdict(Counter)
    spelling = Spelling()
    for index, frame in enumerate(frames):
        if index == 0:
            numeric, dated = _shaped_like(frame, _NUMERIC, 0), _shaped_like(frame, EITHER_ORDER, 1)
        for votes, counted in ((marks, _mark_votes(frame, numeric)), (orders, _order_votes(frame, dated))):
            for name, vote, count in counted:
                votes[name][vote] += count
        spelling = _decide({name: marks[name] for name in numeric}, orders, reading)
        if not spelling.doubts:
            break
    return spelling


def _cells(frame: pl.DataFrame, names: list[str], rows: int | None = None) -> pl.DataFrame:
    frame = frame[names].gather_every(frame.height // rows + 1) if rows else frame[names]
    owners = pl.Series("name", names).gather(
        pl.int_range(frame.height * len(names), eager=True) // max(frame.height, 1)
    )
    return pl.DataFrame([owners, pl.concat(frame.get_columns()).alias("value")]).drop_nulls()


def _shaped_like(frame: pl.DataFrame, pattern: str, least: int) -> list[str]:
    counts = (
        _cells(frame, frame.columns, _ROWS_SEEN)
        .group_by("name")
        .agg(_CELL.str.contains(pattern).sum(), pl.len())
    )
    found = {name: (fits, total) for name, fits, total in counts.iter_rows()}
    shares = {name: found.get(name, (0, 0)) for name in frame.columns}
    return [name for name, (fits, total) in shares.items() if fits >= max(least, 0.8 * total)]


def _mark_votes(frame: pl.DataFrame, names: list[str]) -> Iterator[tuple[str, str, int]]:
    if not names:
        return
    with_commas = _cells(frame, names).filter(_CELL.str.contains(",", literal=True))
    cells = pl.concat(
        [_cells(frame, names, _ROWS_SEEN), with_commas.gather_every(len(with_commas) // 100_000 + 1)]
    )
    comma, point = _CELL.str.contains(_WITH_COMMA), _CELL.str.contains(_WITH_POINT)
    vote = pl.when(comma & ~point).then(pl.lit("comma")).when(point & ~comma).then(pl.lit("point"))
    vote = vote.when(_CELL.str.contains(EITHER_MARK)).then(pl.lit("1,234"))
    vote = vote.when(_CELL.str.contains(EITHER_MARK.replace("},", r"}\."))).then(pl.lit("1.234"))
    yield from cells.group_by("name", vote.alias("vote")).len().drop_nulls().iter_rows()


def _order_votes(frame: pl.DataFrame, names: list[str]) -> Iterator[tuple[str, str, int]]:
    for name in names:
        first, second, _ = (
            frame[name].str.extract_groups(EITHER_ORDER).struct.unnest().cast(pl.Int8, strict=False)
        )
        yield name, "day-first", int(((first > 12) & (second <= 12)).sum())
        yield name, "month-first", int(((second > 12) & (first <= 12)).sum())


def _decide(marks: Votes, orders: Votes, reading: ReadingSettings) -> Spelling:
    """A setting wins, then the column's own cells, then the rest of the file."""
    spelling = Spelling()
    in_file: Counter[str] = sum(marks.values(), Counter())
    file_mark = _winner(in_file, "point", "comma")
    for name, votes in marks.items():
        if mark := reading.decimal or _winner(votes, "point", "comma") or file_mark:
            spelling.marks[name] = mark
        elif votes["1,234"] or (votes["1.234"] and in_file["comma"]):
            example = "1,234" if votes["1,234"] else "1.234"
            spelling.doubts[name] = f"has numbers such as {example}; set --decimal point or --decimal comma"
    file_order = _winner(sum(orders.values(), Counter()), "day-first", "month-first")
    for name, votes in orders.items():
        if order := reading.date_order or _winner(votes, "day-first", "month-first") or file_order:
            spelling.orders[name] = order
        else:
            spelling.doubts[name] = "has dates such as 01/02/2024; set --date-order day-first or month-first"
    return spelling


def _winner(votes: Counter[str], one: str, other: str) -> str | None:
    """A few stray cells do not outvote a column."""
    return one if votes[one] > 10 * votes[other] else other if votes[other] > 10 * votes[one] else None


def _ungrouped(cells: pl.Series) -> pl.Series:
    ungrouped = cells.str.replace_all(",", "", literal=True)
    return ungrouped.zip_with(cells.str.contains(_WITH_POINT).fill_null(False), cells)


def _pointed(cells: pl.Series) -> pl.Series:
    pointed = cells.str.replace_all(r"[.\s']", "").str.replace(",", ".", literal=True)
    return pointed.zip_with(cells.str.contains(_WITH_COMMA).fill_null(False), cells)


def _year_first(cells: pl.Series, order: str) -> pl.Series:
    cells = cells.str.replace(EITHER_ORDER, "$3-$2-$1" if order == "day-first" else "$3-$1-$2")
    return cells.str.replace(r"^([7-9][0-9]-)", "19$1").str.replace(r"^([0-6][0-9]-)", "20$1")
