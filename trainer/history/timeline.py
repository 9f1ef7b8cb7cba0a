"""A source's events in time order, readable as often as needed in bounded memory."""

import os
import tempfile
import weakref
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime

import numpy as np
import polars as pl

from stream_detector.arrays import Integers
from stream_detector.detection.stream import instant
from stream_detector.errors import UserError
from stream_detector.events.batch import Events
from stream_detector.settings.training import Roles
from stream_detector.signals.training_set import ROW

_RANK = "@rank"
_BATCH_CELLS = 2_000_000
_MEMORY_BYTES = 200_000_000


def with_row_numbers(batches: Iterable[Events]) -> Iterator[tuple[Events, pl.DataFrame]]:
    """Each batch, and its readable rows with the column `ROW`: their position in the source."""
    first = 0
    for events in batches:
        readable = np.ones(len(events), np.bool_)
        readable[list(events.rejected)] = False
        row_numbers = pl.Series(ROW, np.arange(len(events)) + first)
        yield events, events.columns.with_columns(row_numbers).filter(readable)
        first += len(events)


class Timeline:
    """Sorts by time, since exports often come newest first or by entity, and partitions overlap in time.

    It is an external distribution sort: each row goes to the block that holds its rank in time, and a block
    is small enough to sort in memory when it is read. The `records` kind keeps the source's order.
    """

    def __init__(self, frames: Iterable[pl.DataFrame], roles: Roles) -> None:
        self.rows, self.width = 0, 1
        self._frames = _Frames()
        times = []
        for frame in frames:
            self._frames.add(0, frame)
            self.rows, self.width = self.rows + frame.height, frame.width
            if roles.time:
                times.append(frame[roles.time])

        self.span: tuple[datetime, datetime] | None = None
        """The earliest and latest time."""
        self._blocks = 0  # none are needed if the source is in order
        if times and (known := pl.concat(times)).count():
            filled = known.fill_null(strategy="forward").fill_null(strategy="backward").to_numpy()
            first, last = instant(int(filled.min())), instant(int(filled.max()))
            self.span = (first, last) if first and last else None
            if roles.kind != "records" and (filled[1:] < filled[:-1]).any():
                self._distribute(np.argsort(np.argsort(filled, kind="stable")))

    def __iter__(self) -> Iterator[pl.DataFrame]:
        """Batches of a fixed size, so that a model does not depend on how its history was read or sorted."""
        batch_rows = max(_BATCH_CELLS // self.width, 1)
        waiting: list[pl.DataFrame] = []
        for frame in self._in_order():
            waiting.append(frame)
            if sum(part.height for part in waiting) >= batch_rows:
                *whole, rest = pl.concat(waiting).iter_slices(batch_rows)
                yield from whole
                waiting = [rest]
        yield from pl.concat(waiting).iter_slices(batch_rows) if waiting else ()

    def _in_order(self) -> Iterator[pl.DataFrame]:
        if not self._blocks:
            yield from self._frames.read(0)
        for block in range(self._blocks):
            yield pl.concat(self._frames.read(block)).sort(_RANK).drop(_RANK)

    def _distribute(self, ranks: Integers) -> None:
        unsorted, self._frames = self._frames, _Frames()
        self._blocks = min(2 * unsorted.size // _MEMORY_BYTES + 1, self.rows)
        start = 0
        for frame in unsorted.read(0):
            ranked = frame.with_columns(pl.Series(_RANK, ranks[start : start + frame.height]))
            for (block,), part in ranked.group_by(pl.col(_RANK) * self._blocks // self.rows):
                self._frames.add(block, part)
            start += frame.height


class _Frames:
    """Frames by block, compressed. They stay in memory up to a limit, and then move to a temporary file."""

    def __init__(self) -> None:
        self.size = 0
        """In bytes, before compression."""
        self._extents: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
        self._file = tempfile.SpooledTemporaryFile(_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def add(self, block: int, frame: pl.DataFrame) -> None:
        self.size += int(frame.estimated_size())
        data = frame.write_ipc(None, compression="lz4").getvalue()
        try:
            self._extents[block].append((self._file.seek(0, os.SEEK_END), self._file.write(data)))
            self._file.flush()
        except OSError as error:
            raise UserError(
                f"cannot keep a long history in {tempfile.gettempdir()}: {error.strerror};"
                " free some space there, or name another folder in TMPDIR"
            ) from None

    def read(self, block: int) -> Iterator[pl.DataFrame]:
        for start, length in self._extents[block]:
            self._file.seek(start)
            yield pl.read_ipc(self._file.read(length))
