"""The normal events to learn from, readable as often as needed in bounded memory."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import TypeAlias

import polars as pl

from stream_detector.errors import UserError
from stream_detector.events.batch import Events
from stream_detector.events.names import fold
from stream_detector.events.schema import FieldType
from stream_detector.events.source import Source
from stream_detector.settings.training import Roles
from trainer.history.inference import Inference
from trainer.history.junk import find_junk
from trainer.history.timeline import Timeline, with_row_numbers

FEWEST_ROWS = 50
_SAMPLE_CELLS, _SAMPLE_ROWS, _RUN_ROWS = 6_000_000, 200_000, 1000

Exclusions: TypeAlias = dict[str, Callable[[pl.DataFrame], pl.Series]]
"""For each reason to leave rows out, a function that finds them in a batch's typed columns and `ROW`."""


def sample_runs(source: Source) -> pl.DataFrame:
    """Evenly spaced runs of consecutive raw rows. When there are too many, every other run is dropped."""
    runs: list[pl.DataFrame] = []
    stride, seen = 1, 0
    for frame in source.frames():
        most_runs = max(min(_SAMPLE_ROWS, _SAMPLE_CELLS // max(frame.width, 1)) // _RUN_ROWS, 2)
        for run in frame.iter_slices(_RUN_ROWS):
            if seen % stride == 0:
                # A slice would keep its whole frame in memory, so a long source's runs are copied.
                runs.append(run if stride == 1 else pl.read_ipc(run.write_ipc(None).getvalue()))
            seen += 1
            if len(runs) > most_runs:
                runs, stride = runs[::2], stride * 2
    return pl.concat(runs, how="diagonal_relaxed") if runs else pl.DataFrame()


class History:
    def __init__(
        self,
        batches: Iterable[Events],
        inference: Inference,
        roles: Roles,
        exclusions: Exclusions,
        seed: int,
    ) -> None:
        self.schema, self.roles, self.seed = inference.schema, roles, seed
        measured = sorted(inference.measured, key=fold)  # so that the order of columns changes nothing
        self.numbers = [field for field in measured if self.schema.fields[field] is FieldType.NUMBER]
        self.categories = [field for field in measured if self.schema.fields[field] is not FieldType.NUMBER]
        self.left_out: Counter[str] = Counter()
        """How many rows, by reason."""

        wanted = (self._exclude(events, columns, exclusions) for events, columns in with_row_numbers(batches))
        self._timeline = Timeline(wanted, roles)
        self.rows, self.span = self._timeline.rows, self._timeline.span
        self._junk = find_junk(self._timeline, self.numbers, roles)
        if self._junk:
            self._count_junk()
        self.left_out = +self.left_out  # drops the reasons that no row had
        if self.rows < FEWEST_ROWS:
            left_out = "".join(f", {count} {reason}" for reason, count in self.left_out.items())
            raise UserError(
                f"the history has {self.rows} usable events{left_out}; give at least {FEWEST_ROWS}"
            )

    def batches(self) -> Iterator[pl.DataFrame]:
        """The typed columns, and `ROW`: each row's position in the source."""
        is_junk = pl.any_horizontal(False, *self._junk.values())
        return (kept for columns in self._timeline if (kept := columns.remove(is_junk)).height)

    def _exclude(self, events: Events, columns: pl.DataFrame, exclusions: Exclusions) -> pl.DataFrame:
        self.left_out.update(f"unreadable ({rejection.reason})" for rejection in events.rejected.values())
        for reason, find in exclusions.items():
            unwanted = find(columns)
            self.left_out[reason] += int(unwanted.sum())
            columns = columns.filter(~unwanted)
        return columns

    def _count_junk(self) -> None:
        for columns in self._timeline:
            for reason, condition in self._junk.items():
                kept = columns.remove(condition)
                self.left_out[reason] += columns.height - kept.height
                self.rows -= columns.height - kept.height
                columns = kept
