"""The normal events to learn from, readable as often as needed in bounded memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from stream_detector.arrays import Flags
from stream_detector.errors import UserError
from stream_detector.events.batch import Events
from stream_detector.events.names import fold
from stream_detector.events.schema import FieldType
from stream_detector.events.source import Source
from stream_detector.settings.training import Roles
from trainer.inference import Inference

ROW = "@row"
"""A column with each event's place in the source, from 0."""
FEWEST_ROWS = 50
_SAMPLE_CELLS, _SAMPLE_ROWS, _RUN_ROWS = 6_000_000, 200_000, 1000
_BATCH_CELLS = 2_000_000
_CACHED_BYTES = 400_000_000


def sample_runs(source: Source) -> pl.DataFrame:
    """Evenly spaced runs of raw rows from the whole source, in order."""
    runs: list[pl.DataFrame] = []
    stride, seen = 1, 0
    for frame in source.frames():
        most_runs = max(min(_SAMPLE_ROWS, _SAMPLE_CELLS // max(frame.width, 1)) // _RUN_ROWS, 2)
        for run in frame.iter_slices(_RUN_ROWS):
            if seen % stride == 0:
                runs.append(
                    run if stride == 1 else pl.read_ipc(run.write_ipc(None).getvalue())
                )  # a slice pins its frame
            seen += 1
            if len(runs) > most_runs:
                runs, stride = runs[::2], stride * 2
    return pl.concat(runs, how="diagonal_relaxed") if runs else pl.DataFrame()


@dataclass(frozen=True)
class Exclusion:
    """Rows to leave out of history, given a batch and the place of its first row in the source."""

    reason: str
    rows: Callable[[Events, int], Flags]


class History:
    def __init__(
        self,
        read: Callable[[], Iterator[Events]],
        inference: Inference,
        roles: Roles,
        exclusions: list[Exclusion],
        seed: int,
    ) -> None:
        self._read, self._exclusions = read, exclusions
        self.schema, self.roles, self.seed = inference.schema, roles, seed
        measured = sorted(inference.measured, key=fold)  # so that the order of columns changes nothing
        self.numbers = [field for field in measured if self.schema.fields[field] is FieldType.NUMBER]
        self.categories = [field for field in measured if self.schema.fields[field] is not FieldType.NUMBER]
        self.left_out: dict[str, int] = {}
        """How many rows, by reason."""

        self.rows, size = 0, 0
        cached: list[pl.DataFrame] = []
        for columns in self._normal_rows():
            self.rows, size = self.rows + columns.height, size + int(columns.estimated_size())
            cached = [*cached, columns] if size <= _CACHED_BYTES else []
        if self.rows < FEWEST_ROWS:
            left_out = "".join(f", {count} {reason}" for reason, count in self.left_out.items())
            raise UserError(
                f"the history has {self.rows} usable events{left_out}; give at least {FEWEST_ROWS}"
            )
        self._cached = self._in_time_order(pl.concat(cached)) if cached else None

    def batches(self) -> Iterator[pl.DataFrame]:
        """Typed columns, and `ROW`."""
        rows = max(_BATCH_CELLS // len(self.schema.fields), 1)
        for columns in self._normal_rows() if self._cached is None else [self._cached]:
            yield from columns.iter_slices(rows)

    def _normal_rows(self) -> Iterator[pl.DataFrame]:
        self.left_out = {}
        first = 0
        for events in self._read():
            kept = np.ones(len(events), np.bool_)
            for row, rejection in events.rejected.items():
                kept[row] = False
                self._count(f"unreadable ({rejection.reason})", 1)
            for exclusion in self._exclusions:
                unwanted = exclusion.rows(events, first) & kept
                self._count(exclusion.reason, int(unwanted.sum()))
                kept &= ~unwanted
            yield events.columns.with_columns(pl.Series(ROW, np.arange(len(events)) + first)).filter(kept)
            first += len(events)

    def _count(self, reason: str, rows: int) -> None:
        if rows:
            self.left_out[reason] = self.left_out.get(reason, 0) + rows

    def _in_time_order(self, columns: pl.DataFrame) -> pl.DataFrame:
        """Exports often come newest first, or entity by entity."""
        if self.roles.kind == "records" or not self.roles.time:
            return columns
        times = columns[self.roles.time].fill_null(strategy="forward").fill_null(strategy="backward")
        return columns if times.is_sorted() else columns[np.argsort(times.to_numpy(), kind="stable")]
