"""Lines from a pipe, in batches, as soon as they arrive."""

import os
import select

from stream_detector.packed import BYTE_ORDER_MARK, Packed

BATCH_BYTES = 2 << 20
WAIT_SECONDS = 0.25


class LineReader:
    def __init__(self, descriptor: int, longest: int) -> None:
        """A line past `longest` bytes is cut short, but left long enough for the caller to refuse it."""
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
            text, self._started = text.removeprefix(BYTE_ORDER_MARK), True
        whole, _, partial = text.rpartition(b"\n")
        self._partial = partial[: self._longest + len(BYTE_ORDER_MARK) + len(b"\r\n")]
        return Packed.of_lines(whole)
