"""A CSV file's rows as columns of text, a bounded chunk at a time."""

import csv
import io
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from typing import IO

import polars as pl

from stream_detector.events import limits
from stream_detector.events.batch import TOO_LARGE, Rejection
from stream_detector.events.files.csv_layout import Layout, find_layout
from stream_detector.settings.reading import ReadingSettings

CHUNK_CHARACTERS = 4 << 20
_BROKEN = Rejection("broken_row", "a quote is misplaced or never closed, or a cell is too long")


@dataclass(frozen=True)
class Chunk:
    """Some rows of a table, not yet converted to a model's types."""

    frame: pl.DataFrame
    rejected: dict[int, Rejection] = field(default_factory=dict)
    """These rows are null in `frame`."""
    lines: dict[int, str] = field(default_factory=dict)
    """The text of the rejected rows."""
    ambiguities: dict[str, str] = field(default_factory=dict)
    """The columns of the file that could be read in two ways, each with the cause and the cure."""


def csv_chunks(stream: IO[bytes], reading: ReadingSettings, file: str) -> Iterator[Chunk]:
    """At least one chunk, so that a file of no rows still shows its columns.

    Raises `UnicodeError` at the first byte that is not in the encoding. To reject only those rows would lose
    every event with an accented letter.
    """
    texts = _whole_lines(io.TextIOWrapper(stream, reading.encoding))
    lines = io.StringIO(next(texts, "").removeprefix("\ufeff")).readlines()
    if lines and "\0" in lines[0]:  # UTF-16 with no byte-order mark is valid UTF-8
        raise UnicodeError
    layout = find_layout(lines, reading.separator, file)
    text = "".join(lines[layout.lines_before_rows :])
    del lines  # or this generator would keep them until the end of the file
    for following in chain(texts, [""]):
        chunk, unfinished = _read_with_polars(text, layout), ""
        if chunk is None:
            chunk, unfinished = _read_with_csv_module(text, layout, last=not following)
        yield chunk
        text = unfinished + following


def _whole_lines(stream: IO[str]) -> Iterator[str]:
    """Pieces of about `CHUNK_CHARACTERS` that end at the end of a line."""
    while text := stream.read(CHUNK_CHARACTERS):
        rest = stream.readline(limits.RECORD_BYTES + 1)
        text += rest
        while rest and not rest.endswith("\n"):  # drop the end of a line that is already too long
            rest = stream.readline(CHUNK_CHARACTERS)
        yield text if text.endswith("\n") else text + "\n"


def _read_with_polars(text: str, layout: Layout) -> Chunk | None:
    """None unless each line is a well-formed row.

    Polars is ten times faster than the csv module, but cannot say which rows are broken.
    """
    if not all(layout.names) or text.startswith("\ufeff") or _has_long_line(text):
        return None
    ends = rf"\x{ord(layout.separator):02x}\n"
    quoted_cell, bare_cell = r'"(?:[^"\n]|"")*"', f'[^"{ends}]*'
    quotes_wrap_whole_cells = rf"\A(?:(?:{quoted_cell}|{bare_cell})[{ends}])*\z"
    with suppress(pl.exceptions.PolarsError):  # such as for a row with too many cells
        if '"' in text and not pl.Series([text]).str.contains(quotes_wrap_whole_cells).item():
            return None
        # Polars pads a short row with nulls. An extra cell at the end of each line shows where it did.
        data = text.encode().replace(b"\n", f"{layout.separator}end\n".encode())
        schema = dict.fromkeys([*layout.names, ""], pl.String)
        frame = pl.read_csv(data, has_header=False, separator=layout.separator, schema=schema)
        if (frame.drop_in_place("") == "end").sum() == data.count(b"\n"):
            may_have_blanks = (frame.to_series().str.strip_chars().fill_null("") == "").any()
            filled = pl.any_horizontal(pl.all().str.strip_chars() != "")
            return Chunk(frame.filter(filled) if may_have_blanks else frame)
    return None


def _has_long_line(text: str) -> bool:
    """Whether a cell could be past the csv module's limit, which must hold for both readers."""
    step = csv.field_size_limit() // 2
    return any(text.find("\n", start, start + step) < 0 for start in range(0, len(text), step))


def _read_with_csv_module(text: str, layout: Layout, last: bool) -> tuple[Chunk, str]:
    """Also returns the start of a row whose quoted cell goes on in the next chunk."""
    lines, width = io.StringIO(text).readlines(), len(layout.names)
    rows: list[list[str]] = []
    rejected: dict[int, Rejection] = {}
    originals: dict[int, str] = {}
    unfinished = ""
    for cells, start, end in _parsed(lines, layout.separator):
        may_go_on = cells is None and end == len(lines) and not last
        if may_go_on and sum(map(len, lines[start:])) < limits.RECORD_BYTES:
            unfinished = "".join(lines[start:])
            break
        if problem := _problem(lines[start], cells, layout.names):
            rejected[len(rows)], originals[len(rows)] = problem, lines[start].rstrip("\n")
            rows.append([""] * width)
        elif cells and not _is_blank(cells):
            rows.append(cells if len(cells) == width else (cells + [""] * width)[:width])
    columns = zip(layout.names, zip(*rows, strict=True) if rows else [()] * width, strict=True)
    frame = pl.DataFrame([pl.Series(name, cells, pl.String) for name, cells in columns if name])
    return Chunk(frame.select(pl.all().replace("", None)), rejected, originals), unfinished


def _problem(line: str, cells: list[str] | None, names: list[str]) -> Rejection | None:
    if len(line) > limits.RECORD_BYTES:
        return TOO_LARGE
    if cells is None:
        return _BROKEN
    if len(cells) == len(names) or _is_blank(cells):
        return None
    extra_cells, unfilled_names = cells[len(names) :], names[len(cells) :]
    if _is_blank(extra_cells) and _is_blank(unfilled_names):  # then nothing is lost
        return None
    return Rejection("ragged_row", f"{len(cells)} cells, where the header has {len(names)}")


def _is_blank(cells: list[str]) -> bool:
    return not "".join(cells).strip()


def _parsed(lines: list[str], separator: str) -> Iterator[tuple[list[str] | None, int, int]]:
    """Each row, or None if it is broken, with the start and the end of its lines.

    After a broken row, a new reader starts at its second line, so that a stray quote costs only one row.
    """
    start = 0

    def lines_from(first: int) -> Iterator[str]:
        for at in range(first, len(lines)):
            if at >= start + limits.ROW_LINES:  # `start` follows the row that is being read
                return
            yield lines[at]

    while start < len(lines):
        first = start
        reader = csv.reader(lines_from(first), delimiter=separator, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                yield cells, start, first + reader.line_num
                start = first + reader.line_num
        except csv.Error:
            yield None, start, first + reader.line_num
            start += 1
