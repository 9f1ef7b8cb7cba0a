"""Lines from a pipe, in batches, as soon as they arrive."""

import os
import select

import numpy as np

from stream_detector.packed import Packed

BATCH_BYTES = 2 << 20
WAIT_SECONDS = 0.25
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"


class LineReader:
    def __init__(self, descriptor: int, longest: int) -> None:
        """A line past `longest` bytes may lose its end, but stays too long, so that it can be refused."""
        self._descriptor = descriptor
        self._longest = longest
        self._partial = b""
        self._started = False
        self.ended = False

    def has_more(self, wait: float = 0) -> bool:
        return bool(select.select([self._descriptor], [], [], wait)[0])

    def read(self) -> Packed:
        """The whole lines that have arrived, after waiting briefly for some. Blank lines are left out."""
        chunks, size = [self._partial], 0
        while not self.ended and size < BATCH_BYTES and self.has_more(0 if size else WAIT_SECONDS):
            chunk = os.read(self._descriptor, BATCH_BYTES)
            self.ended = not chunk
            chunks.append(chunk or b"\n")
            size += len(chunk)
        text = b"".join(chunks)
        if not self._started and b"\n" in text:
            text, self._started = text.removeprefix(_BYTE_ORDER_MARK), True
        self._partial = text[text.rfind(b"\n") + 1 :][: self._longest + len(_BYTE_ORDER_MARK) + 2]
        data = np.frombuffer(text, np.uint8)
        ends = np.flatnonzero(data == ord("\n"))
        starts = np.append(0, ends + 1)[:-1]
        lengths = ends - starts - (data[ends - 1] == ord("\r"))
        lines = Packed(data, starts, lengths.clip(min=0))
        maybe_blank = np.flatnonzero(data[starts] <= ord(" ")).tolist()
        blank = [row for row in maybe_blank if not (lines[row] or b"").strip()]
        return lines.take(np.delete(np.arange(len(lines)), blank)) if blank else lines
