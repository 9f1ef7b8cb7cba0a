"""Kafka's four codecs, with a bound on what a batch may expand to."""

import threading
import zlib
from collections.abc import Iterator

import cramjam
import lz4.frame
import zstandard

BATCH_BYTES = 64 << 20
_XERIAL = b"\x82SNAPPY\0"
_STEP = 128 << 10


class OversizedError(Exception):
    """The batch expands to more than `BATCH_BYTES`."""


class _Zstd(threading.local):
    """A context costs more to make than a small batch does to expand, and serves one thread."""

    def __init__(self) -> None:
        self.context = zstandard.ZstdDecompressor()


_zstd = _Zstd()


def expand(codec: int, data: memoryview) -> bytes:
    """Raises `OversizedError`, or ValueError if the data is damaged."""
    pieces, size = [], 0
    try:
        for piece in _PIECES[codec](data):
            pieces.append(piece)
            if (size := size + len(piece)) > BATCH_BYTES:
                raise OversizedError
    except (KeyError, RuntimeError, zlib.error, zstandard.ZstdError, cramjam.DecompressionError):
        raise ValueError("a batch cannot be decompressed") from None
    return b"".join(pieces)


def _gzip(data: memoryview) -> Iterator[bytes]:
    yield zlib.decompressobj(zlib.MAX_WBITS + 16).decompress(data, BATCH_BYTES + 1)


def _snappy(data: memoryview) -> Iterator[bytes]:
    """Java frames its blocks; other clients send one bare block."""
    for block in _xerial_blocks(data) if data[: len(_XERIAL)] == _XERIAL else [data]:
        if cramjam.snappy.decompress_raw_len(block) > BATCH_BYTES:
            raise OversizedError
        yield bytes(cramjam.snappy.decompress_raw(block))


def _xerial_blocks(data: memoryview) -> Iterator[memoryview]:
    at = len(_XERIAL) + 8
    while at < len(data):
        start = at + 4
        at = start + int.from_bytes(data[at:start])
        yield data[start:at]


def _lz4(data: memoryview) -> Iterator[bytes]:
    context, done = lz4.frame.create_decompression_context(), False
    while not done:
        piece, used, done = lz4.frame.decompress_chunk(context, data, _STEP)
        data, done = data[used:], done or not (piece or used)
        yield piece


def _zstandard(data: memoryview) -> Iterator[bytes]:
    reader = _zstd.context.stream_reader(data, read_across_frames=True)
    while piece := reader.read(_STEP):
        yield piece


_PIECES = {1: _gzip, 2: _snappy, 3: _lz4, 4: _zstandard}
