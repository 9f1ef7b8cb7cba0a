"""Tables written a batch at a time, which appear under their name only when they are whole."""

import gzip
import shutil
import tempfile
from pathlib import Path
from types import TracebackType
from typing import Self

import polars as pl

from stream_detector.errors import UserError
from stream_detector.events.files.event_file import JSON_SUFFIXES, PARQUET_SUFFIXES

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_FORMULA = r"^(\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n])"
_NUMBER = r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$"


class TableWriter:
    """The extension picks CSV, JSON Lines or Parquet. A failure leaves what was there before."""

    def __init__(self, path: Path | str) -> None:
        self._path = Path(path)
        name = self._path.name.lower()
        self._suffix = Path(name.removesuffix(".gz")).suffix
        self._compressed = name.endswith(".gz") and self._suffix not in PARQUET_SUFFIXES
        if self._suffix not in (*_SEPARATORS, *JSON_SUFFIXES, *PARQUET_SUFFIXES):
            raise UserError(f"{path} has no known extension; end it in .csv, .jsonl or .parquet")
        if not self._path.parent.is_dir() or self._path.is_dir():
            raise UserError(f"{path} cannot be written; name a file in a folder that exists")
        self._batches = 0

    def __enter__(self) -> Self:
        try:
            self._folder = Path(tempfile.mkdtemp(prefix=".writing-", dir=self._path.parent))
        except OSError as error:
            raise UserError(
                f"{self._path} cannot be written: {error.strerror}; choose another folder"
            ) from None
        self._draft = self._folder / "table"
        self._draft.touch()
        return self

    def write(self, frame: pl.DataFrame) -> None:
        if self._suffix in PARQUET_SUFFIXES:
            frame.write_ipc(self._folder / str(self._batches))
        else:
            if self._suffix in JSON_SUFFIXES:
                data = frame.write_ndjson().encode()
            else:
                safe = pl.DataFrame([_defused(column) for column in frame])
                separator = _SEPARATORS[self._suffix]
                data = safe.write_csv(include_header=not self._batches, separator=separator).encode()
            with self._draft.open("ab") as file:
                file.write(gzip.compress(data, 3, mtime=0) if self._compressed else data)
        self._batches += 1

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        try:
            if error is None:
                if self._suffix in PARQUET_SUFFIXES:
                    parts = [pl.scan_ipc(self._folder / str(at), glob=False) for at in range(self._batches)]
                    pl.concat(parts or [pl.LazyFrame()], how="vertical_relaxed").sink_parquet(self._draft)
                self._draft.replace(self._path)
        finally:
            shutil.rmtree(self._folder)


def _defused(column: pl.Series) -> pl.Series:
    """A leading apostrophe makes a spreadsheet show text that it would otherwise run."""
    name = "'" + column.name if column.name.startswith(("=", "+", "-", "@", "\t", "\r")) else column.name
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return column.alias(name)
    text = column.cast(pl.String)
    risky = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    return ("'" + text).zip_with(risky.fill_null(False), text).alias(name)
