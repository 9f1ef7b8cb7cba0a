"""The events that people judged anomalous, named in a file."""

from pathlib import Path

import polars as pl

from stream_detector.errors import UserError
from stream_detector.events.privacy.redaction import hashed, is_redacted
from stream_detector.events.values.scalars import categories
from stream_detector.settings.options import TrainingOptions


class AnomalousIds:
    def __init__(self, path: Path, options: TrainingOptions) -> None:
        if not options.id:
            raise UserError("--anomalous-ids needs --id, the field that holds those ids")
        try:
            lines = path.read_text("utf-8-sig").splitlines()
        except UnicodeDecodeError:
            raise UserError(f"{path} is not UTF-8 text; save it as UTF-8, one id a line") from None
        ids = categories(pl.Series(lines, dtype=pl.String).str.strip_chars(' \t"')).drop_nulls().unique()
        self._listed = len(ids)
        if options.redact_key and is_redacted(options.id, options.redact):
            # The ids as given stay too, since one that was copied from an alert is a hash already.
            ids = pl.concat([ids, hashed(ids, options.redact_key.get_secret_value().encode())])
        self._path, self._field, self._ids = path, options.id, ids.implode()
        self._matched: set[str] = set()

    def rows(self, columns: pl.DataFrame) -> pl.Series:
        listed = columns[self._field].is_in(self._ids).fill_null(False)
        self._matched.update(columns[self._field].filter(listed))
        return listed

    def matched(self) -> tuple[int, int]:
        """How many of the ids were among the rows seen, and how many there are."""
        if not self._matched:
            raise UserError(
                f"none of the {self._listed:,} ids in {self._path} is the {self._field!r} of an event"
                " in history; write one id a line, with no other column, or leave out --anomalous-ids"
            )
        return len(self._matched), self._listed
