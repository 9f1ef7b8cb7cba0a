"""A JSON file's records as bytes: one a line, indented one after another, or in one array."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

import msgspec
import numpy as np

from stream_detector.errors import UserError
from stream_detector.events import limits
from stream_detector.packed import Packed

CHUNK_BYTES = 2 << 20
BOM = b"\xef\xbb\xbf"
_ARRAY_ROWS = 10_000


def json_values(stream: IO[bytes], file: str) -> Iterator[Packed]:
    head = stream.read(CHUNK_BYTES).removeprefix(BOM)
    if re.match(rb"\s*\[\s*\{", head) and not re.match(rb"[^\n]*\]\s*\n\s*[\[{]", head):
        yield from _array(head + stream.read(limits.JSON_ARRAY_BYTES), file)
        return
    indented = re.match(rb"\s*\{\s*\n\s*\"", head) is not None
    boundary = b"\n{" if indented else b"\n" if b"\n" in head or b"\r" not in head else b"\r"
    while block := stream.read(CHUNK_BYTES):
        end = head.rfind(boundary) + 1
        if end:
            yield _split(head[:end], boundary)
        head = head[end : end + limits.RECORD_BYTES + 1] + block  # enough of a long record to refuse it
    yield _split(head, boundary)


def _split(block: bytes, boundary: bytes) -> Packed:
    data = np.frombuffer(block, np.uint8)
    ends = np.flatnonzero(data == boundary[0])
    if len(boundary) > 1:
        ends = ends[data[np.minimum(ends + 1, len(data) - 1)] == boundary[1]]
    starts = np.append(0, ends + 1)
    lines = Packed(data, starts, np.append(ends, len(data)) - starts)
    lines = lines.take(np.flatnonzero(lines.lengths))
    spaced = np.flatnonzero(data[lines.starts] <= ord(" ")).tolist()
    blank = [row for row in spaced if not (lines[row] or b"").strip()]
    return lines.take(np.delete(np.arange(len(lines)), blank))


def _array(data: bytes, file: str) -> Iterator[Packed]:
    values = None
    if len(data) <= limits.JSON_ARRAY_BYTES:
        with suppress(ValueError, RecursionError):
            values = msgspec.json.decode(data, type=list[msgspec.Raw])
    if values is None:
        raise UserError(
            f"{file} is a JSON array that is broken or over {limits.JSON_ARRAY_BYTES >> 20} MiB;"
            " save it with one event a line"
        )
    for start in range(0, len(values), _ARRAY_ROWS):
        yield Packed.of([bytes(value) for value in values[start : start + _ARRAY_ROWS]])
