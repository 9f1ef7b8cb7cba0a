"""A JSON file's records as bytes: one a line, indented one after another, or in one array."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

import msgspec

from stream_detector.errors import UserError
from stream_detector.events import limits
from stream_detector.packed import BYTE_ORDER_MARK, Packed

CHUNK_BYTES = 2 << 20
_ARRAY_ROWS = 10_000


def json_values(stream: IO[bytes], file: str) -> Iterator[Packed]:
    head = stream.read(CHUNK_BYTES).removeprefix(BYTE_ORDER_MARK)
    has_array_per_line = re.match(rb"[^\n]*\]\s*\n\s*[\[{]", head)
    if re.match(rb"\s*\[\s*\{", head) and not has_array_per_line:
        yield from _array(head + stream.read(limits.JSON_ARRAY_BYTES), file)
        return
    if re.match(rb"\s*\{\s*\n\s*\"", head):
        boundary = b"\n{"  # among indented objects, only the outermost opens at the margin
    else:
        boundary = b"\r" if b"\r" in head and b"\n" not in head else b"\n"
    while block := stream.read(CHUNK_BYTES):
        end = head.rfind(boundary) + 1
        if end:
            yield Packed.of_lines(head[:end], boundary)
        head = head[end : end + limits.RECORD_BYTES + 1] + block  # enough of a long record to refuse it
    yield Packed.of_lines(head, boundary)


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
