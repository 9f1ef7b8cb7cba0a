"""Where a CSV file's table starts, what separates its columns and what they are called."""

import csv
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, pairwise

from stream_detector.errors import UserError
from stream_detector.events import limits
from stream_detector.events.names import listing

_SEPARATORS = ",;\t|"
_ROWS_SEEN = 100
_HEADER_WITHIN = 30
_NUMBER_OR_TIME = re.compile(r"\W{0,3}\d[\d\W_eETZ]*")

Rows = list[tuple[int, list[str]]]
"""Rows that are not blank, each with the number of lines read up to its end."""


@dataclass(frozen=True)
class Layout:
    separator: str
    names: list[str]
    """Empty for a column without one, such as a saved index. Those are not read."""
    lines_before_rows: int


def find_layout(lines: list[str], separator: str | None, file: str) -> Layout:
    """Judge by the first lines: the right separator gives the most rows of one width."""
    candidates = {mark: _rows(lines, mark) for mark in separator or _SEPARATORS}
    separator = max(candidates, key=lambda mark: _agreement(candidates[mark]))
    rows = candidates[separator]
    if not rows:
        raise UserError(f"{file} is empty; give a file with a header and events")
    line, header = _header(rows[:_HEADER_WITHIN], _usual_width(rows)[0])
    names = [name.strip() for name in header]
    if not any(map(_is_name, names)) and not _are_numbered(names):
        raise UserError(f"{file} has no header; add a first row that names the columns")
    if len(names) > limits.EVENT_FIELDS:
        raise UserError(f"{file} has more than {limits.EVENT_FIELDS} columns; leave some out")
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise UserError(f"{file} has more than one column named {listing(repeated)}; rename all but one")
    return Layout(separator, names, line)


def _rows(lines: list[str], separator: str) -> Rows:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows: Rows = []
    with suppress(csv.Error):
        rows.extend((reader.line_num, row) for row in islice(reader, _ROWS_SEEN) if "".join(row).strip())
    return rows


def _usual_width(rows: Rows) -> tuple[int, int]:
    """The commonest width, and how many rows have it."""
    widths = Counter(len(row) for _, row in rows)
    return max(widths.items(), key=lambda item: item[::-1], default=(0, 0))


def _agreement(rows: Rows) -> tuple[int, int]:
    """Ranks a separator by how many rows it splits to one width, and then by that width."""
    width, count = _usual_width(rows)
    return (count, width) if width > 1 else (0, 0)


def _header(rows: Rows, width: int) -> tuple[int, list[str]]:
    """The row with the most names, or an earlier full row with one fewer.

    A title above the header has few cells, and the events below it have numbers in place of names.
    """
    counts = [len({cell for cell in row if _is_name(cell)}) for _, row in rows]
    most = max(
        count for count, (_, row) in zip(counts, rows, strict=True) if len(row) <= width or row is rows[0][1]
    )
    for count, (line, row) in zip(counts, rows, strict=True):
        full = len(row) >= width and sum(bool(cell.strip()) for cell in row) >= max(width - 1, min(width, 2))
        if (count >= most and len(row) * 2 > width) or (full and count >= most - 1):
            return line, row
    return next(entry for entry in rows if len(entry[1]) >= width or entry is rows[-1])


def _is_name(cell: str) -> bool:
    return bool(cell.strip()) and not _NUMBER_OR_TIME.fullmatch(cell.strip())


def _are_numbered(names: list[str]) -> bool:
    """Columns may be numbered, as pandas numbers them, or named by a wavelength or a year."""
    try:
        numbers = [float(name) for name in names if name]
    except ValueError:
        return False
    return numbers == list(range(len(numbers))) or (
        len(numbers) > 7 and all(a < b for a, b in pairwise(numbers))
    )
