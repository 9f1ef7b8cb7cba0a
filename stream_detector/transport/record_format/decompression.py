"""Kafka's four codecs, with a bound on what a batch may expand to. kafka-python's own have none."""

import zlib
from collections.abc import Iterator

import cramjam
import lz4.frame
import zstandard

BATCH_BYTES = 64 << 20
_JAVA_SNAPPY_MAGIC = b"\x82SNAPPY\0"
_STEP_BYTES = 128 << 10
_ZSTD = zstandard.ZstdDecompressor()
"""Shared, since making one costs more than decompressing a small batch. Only one thread reads records."""


class OversizedError(Exception):
    """The batch expands to more than `BATCH_BYTES`."""


def decompress(codec: int, data: memoryview) -> bytes:
    """Raises `OversizedError`, or ValueError if the data is damaged."""
    pieces, size = [], 0
    try:
        for piece in _CODECS[codec](data):
            pieces.append(piece)
            if (size := size + len(piece)) > BATCH_BYTES:
                raise OversizedError
    except (KeyError, RuntimeError, zlib.error, zstandard.ZstdError, cramjam.DecompressionError):
        raise ValueError("a batch cannot be decompressed") from None
    return b"".join(pieces)


def _gzip(data: memoryview) -> Iterator[bytes]:
    yield zlib.decompressobj(zlib.MAX_WBITS + 16).decompress(data, BATCH_BYTES + 1)


def _snappy(data: memoryview) -> Iterator[bytes]:
    for block in _snappy_blocks(data):
        if cramjam.snappy.decompress_raw_len(block) > BATCH_BYTES:
            raise OversizedError
        yield bytes(cramjam.snappy.decompress_raw(block))


def _snappy_blocks(data: memoryview) -> Iterator[memoryview]:
    """Java's producer writes a 16-byte header, then blocks that each follow their size. Others write one."""
    if data[:8] != _JAVA_SNAPPY_MAGIC:
        yield data
        return
    at = 16
    while at < len(data):
        start = at + 4
        at = start + int.from_bytes(data[at:start])
        yield data[start:at]


def _lz4(data: memoryview) -> Iterator[bytes]:
    context, done = lz4.frame.create_decompression_context(), False
    while not done:
        piece, used, done = lz4.frame.decompress_chunk(context, data, _STEP_BYTES)
        if not (piece or used):  # the frame is cut off
            return
        data = data[used:]
        yield piece


def _zstandard(data: memoryview) -> Iterator[bytes]:
    reader = _ZSTD.stream_reader(data, read_across_frames=True)
    while piece := reader.read(_STEP_BYTES):
        yield piece


_CODECS = {1: _gzip, 2: _snappy, 3: _lz4, 4: _zstandard}
