"""Tables written a batch at a time, which appear under their name only when they are whole."""

import gzip
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from stream_detector.atomic import replacing, require_writable
from stream_detector.errors import UserError
from stream_detector.events.files.event_file import JSON_SUFFIXES, PARQUET_SUFFIXES, format_suffix

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_FORMULA = r"^(\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n])"
_NUMBER = r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$"


@contextmanager
def table_writer(path: Path | str) -> Iterator[Callable[[pl.DataFrame], None]]:
    """Yields a function that adds a batch. The extension picks CSV, JSON Lines or Parquet."""
    path = Path(path)
    suffix, batches = format_suffix(path), 0
    if suffix not in (*_SEPARATORS, *JSON_SUFFIXES, *PARQUET_SUFFIXES):
        raise UserError(f"{path} has no known extension; end it in .csv, .jsonl or .parquet")
    require_writable(path)

    def write(frame: pl.DataFrame) -> None:
        nonlocal batches
        if suffix in PARQUET_SUFFIXES:  # Parquet cannot be appended to, so the batches are joined at the end
            frame.write_ipc(draft.with_name(str(batches)))
        else:
            data = _as_text(frame, suffix, with_header=not batches).encode()
            file.write(gzip.compress(data, 3, mtime=0) if path.suffix.lower() == ".gz" else data)
        batches += 1

    with replacing(path) as draft:
        with draft.open("wb") as file:
            yield write
        if suffix in PARQUET_SUFFIXES:
            parts = [pl.scan_ipc(draft.with_name(str(batch)), glob=False) for batch in range(batches)]
            pl.concat(parts or [pl.LazyFrame()], how="vertical_relaxed").sink_parquet(draft)


def _as_text(frame: pl.DataFrame, suffix: str, with_header: bool) -> str:
    if suffix in JSON_SUFFIXES:
        return frame.write_ndjson()
    escaped = pl.DataFrame([_escape_formulas(column) for column in frame])
    return escaped.write_csv(include_header=with_header, separator=_SEPARATORS[suffix])


def _escape_formulas(column: pl.Series) -> pl.Series:
    """A leading apostrophe makes a spreadsheet show text that it would otherwise run."""
    name = "'" + column.name if column.name.startswith(("=", "+", "-", "@", "\t", "\r")) else column.name
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return column.alias(name)
    text = column.cast(pl.String)
    risky = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    return ("'" + text).zip_with(risky.fill_null(False), text).alias(name)
