"""A source's events in time order, readable as often as needed in bounded memory."""

import os
import tempfile
import weakref
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import cached_property
from typing import IO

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
_MEMORY_BYTES = 400_000_000


def placed(batches: Iterable[Events]) -> Iterator[tuple[Events, pl.DataFrame]]:
    """Each batch, and the columns of its readable rows with `ROW`."""
    first = 0
    for events in batches:
        readable = np.ones(len(events), np.bool_)
        readable[list(events.rejected)] = False
        places = pl.Series(ROW, np.arange(len(events)) + first)
        yield events, events.columns.with_columns(places).filter(readable)
        first += len(events)


class Timeline:
    """Exports often come newest first, or entity by entity, and a topic's partitions overlap in time.

    Rows that do not fit in memory go through a distribution sort on disk: each is sent to the block that its
    rank belongs to, and a block is small enough to sort when it is read. Only the times stay in memory.
    Records are judged alone, so they keep the source's order.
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
        self._batch_rows = max(_BATCH_CELLS // self.width, 1)

        self.span: tuple[datetime, datetime] | None = None
        """The earliest and latest time."""
        self._blocks = 0
        if times and (known := pl.concat(times)).count():
            filled = known.fill_null(strategy="forward").fill_null(strategy="backward").to_numpy()
            first, last = instant(int(filled.min())), instant(int(filled.max()))
            assert first and last
            self.span = first, last
            if roles.kind != "records" and (filled[1:] < filled[:-1]).any():
                self._distribute(np.argsort(np.argsort(filled, kind="stable")))

    def __iter__(self) -> Iterator[pl.DataFrame]:
        """Batches of one size, so that the result depends neither on the source's nor on the blocks'."""
        waiting: list[pl.DataFrame] = []
        for frame in self._in_order():
            waiting.append(frame)
            if sum(part.height for part in waiting) >= self._batch_rows:
                *whole, rest = pl.concat(waiting).iter_slices(self._batch_rows)
                yield from whole
                waiting = [rest]
        yield from pl.concat(waiting).iter_slices(self._batch_rows) if waiting else ()

    def _in_order(self) -> Iterator[pl.DataFrame]:
        if not self._blocks:
            yield from self._frames.read(0)
        for block in range(self._blocks):
            yield pl.concat(self._frames.read(block)).sort(_RANK).drop(_RANK)

    def _distribute(self, ranks: Integers) -> None:
        unsorted, self._frames = self._frames, _Frames()
        self._blocks = min(4 * unsorted.size // _MEMORY_BYTES + 1, self.rows)
        start = 0
        for frame in unsorted.drain(0):
            ranked = frame.with_columns(pl.Series(_RANK, ranks[start : start + frame.height]))
            for (block,), part in ranked.group_by(pl.col(_RANK) * self._blocks // self.rows):
                self._frames.add(block, part)
            start += frame.height


class _Frames:
    """Numbered lists of frames. Past the limit on memory, they go to a temporary file that has no name."""

    def __init__(self) -> None:
        self.size = 0
        self._lists: defaultdict[int, list[pl.DataFrame | slice]] = defaultdict(list)
        """A frame, or where it lies in the file."""

    def add(self, number: int, frame: pl.DataFrame) -> None:
        self.size += int(frame.estimated_size())
        self._lists[number].append(frame if self.size <= _MEMORY_BYTES else self._write(frame))

    def read(self, number: int) -> Iterator[pl.DataFrame]:
        return map(self._load, self._lists[number])

    def drain(self, number: int) -> Iterator[pl.DataFrame]:
        """Lets go of each frame as it is read."""
        while self._lists[number]:
            yield self._load(self._lists[number].pop(0))

    @cached_property
    def _file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def _write(self, frame: pl.DataFrame) -> slice:
        data = frame.write_ipc(None, compression="lz4").getvalue()
        try:
            start = self._file.seek(0, os.SEEK_END)
            self._file.write(data)
            self._file.flush()
        except OSError as error:
            raise UserError(
                f"cannot keep a long history in {tempfile.gettempdir()}: {error.strerror};"
                " free some space there, or name another folder in TMPDIR"
            ) from None
        return slice(start, start + len(data))

    def _load(self, kept: pl.DataFrame | slice) -> pl.DataFrame:
        if isinstance(kept, pl.DataFrame):
            return kept
        self._file.seek(kept.start)
        return pl.read_ipc(self._file.read(kept.stop - kept.start))
