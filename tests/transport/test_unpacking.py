"""Damaged and hostile batches: no crash, no hang, no read out of bounds, and bounded memory."""

import os
import random
import struct
import subprocess
import sys

import pytest
from crc32c import crc32c
from kafka.record.memory_records import MemoryRecordsBuilder

from stream_detector.transport.record_format import decompression
from stream_detector.transport.record_format.unpacking import PIECE_BYTES, PIECE_RECORDS, unpack
from tests.support.processes import ROOT


def batch(values, codec=0, offset=0):
    builder = MemoryRecordsBuilder(2, codec, 1 << 30)
    for index, value in enumerate(values):
        builder.append(1000 + index, b"key" if index % 2 else None, value, [("name", b"value")] * (index % 3))
    builder.close()
    return offset.to_bytes(8) + bytes(builder.buffer())[8:]


def resealed(data):
    """With the length and checksum put right, so that the damage reaches the walk."""
    return (
        data[:8] + struct.pack(">i", len(data) - 12) + data[12:17] + crc32c(data[21:]).to_bytes(4) + data[21:]
    )


def values_of(data, offset=0, aborted=()):
    pieces = unpack(data, 0, offset, aborted)
    return [piece.batch.values[row] for piece in pieces for row in range(len(piece.batch))]


def fuzz(rounds=20_000):
    chance, outcomes = random.Random(0), set()
    sound = [
        batch([chance.randbytes(3) * size for size in range(12)] + [None], codec)
        for codec in (0, 0, 1, 2, 3, 4)
    ]
    for _ in range(rounds):
        data = bytearray(chance.choice(sound))
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(data))
            damage = [
                b"",
                chance.randbytes(1),
                b"\xff" * chance.randint(1, 11),
                b"\xfe" + b"\xff" * 8 + b"\1",
                b"\0",
            ]
            data[at : at + chance.choice([0, 1, 1, 1, 4])] = chance.choice(damage)
        data = resealed(bytes(data)) if chance.random() < 0.9 else bytes(data)
        try:
            for piece in unpack(data + chance.choice([b"", sound[0], sound[0][:70]]), 0, 0, [(0, -1)]):
                for strings in (piece.batch.keys, piece.batch.values, piece.batch.headers):
                    assert (strings.starts >= 0).all() and (strings.lengths >= -1).all()
                    assert (strings.starts + strings.lengths <= len(strings.data)).all()
            outcomes.add("read")
        except ValueError as error:
            outcomes.add(str(error))
    assert len(outcomes) == 5, outcomes


def test_random_damage_is_refused_or_read_within_bounds(tmp_path):
    """In a process where numba checks every index, so a stray read raises IndexError."""
    variables = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    code = "from tests.transport.test_unpacking import fuzz; fuzz()"
    subprocess.run(
        [sys.executable, "-c", code], cwd=ROOT, env=os.environ | variables, check=True, timeout=240
    )


def test_a_flipped_bit_fails_the_checksum():
    data = bytearray(batch([b"amount 10"]))
    data[-3] ^= 1
    with pytest.raises(ValueError, match="checksum"):
        values_of(bytes(data))


def test_a_batch_cut_off_by_the_fetch_size_waits_for_the_next_fetch():
    (piece,) = unpack(batch([b"a", b"b"]) + batch([b"c"], offset=2)[:-1], 0, 0, ())
    assert (len(piece.batch), piece.next_offset) == (2, 2)


def test_an_emptied_control_batch_is_passed():
    marker = bytearray(batch([b"x"], offset=1)[:61])
    marker[21:23], marker[57:61] = (0x30).to_bytes(2), bytes(4)
    assert values_of(batch([b"a"]) + resealed(bytes(marker)) + batch([b"b"], offset=2), 0, [(0, -1)]) == [
        b"a",
        b"b",
    ]


@pytest.mark.parametrize("codec", [1, 2, 3, 4])
def test_a_batch_that_expands_past_the_limit_is_set_aside_whole(codec, monkeypatch):
    monkeypatch.setattr(decompression, "BATCH_BYTES", 1 << 20)
    bomb = batch([bytes(2 << 20)], codec, offset=1)
    pieces = list(unpack(batch([b"a"]) + bomb + batch([b"b"], offset=2), 0, 0, ()))
    assert [(entry.offset, entry.data) for piece in pieces for entry in piece.oversized] == [(1, bomb)]
    assert [offset for piece in pieces for offset in piece.batch.offsets] == [0, 2]


def test_pieces_stay_bounded_in_records_and_in_bytes():
    records, hundred = 100 * (PIECE_RECORDS // 40), batch([b"x"] * 100)
    small = b"".join(offset.to_bytes(8) + hundred[8:] for offset in range(0, records, 100))
    counts = [len(piece.batch) for piece in unpack(small, 0, 0, ())]
    assert sum(counts) == records and max(counts) <= PIECE_RECORDS
    large = b"".join(batch([bytes(1 << 20)], codec=4, offset=offset) for offset in range(40))
    pieces = list(unpack(large, 0, 0, ()))
    assert [offset for piece in pieces for offset in piece.batch.offsets] == list(range(40))
    assert max(len(piece.batch.data) for piece in pieces) < PIECE_BYTES + (2 << 20)


@pytest.mark.parametrize("codec", [0, 4])
@pytest.mark.parametrize("first", [0, PIECE_RECORDS + 7])
def test_one_batch_of_many_records_comes_in_several_pieces(codec, first):
    count = 2 * PIECE_RECORDS + 100
    pieces = list(unpack(batch([b"{}"] * count, codec) + batch([b"next"], offset=count), 0, first, ()))
    assert max(len(piece.batch) for piece in pieces) == PIECE_RECORDS
    assert [offset for piece in pieces for offset in piece.batch.offsets] == list(range(first, count + 1))
    assert [piece.next_offset for piece in pieces] == [piece.batch.offsets[-1] + 1 for piece in pieces]
    assert [piece.last for piece in pieces] == [False] * (len(pieces) - 1) + [True]


def test_one_batch_of_many_bytes_comes_in_several_pieces():
    pieces = list(unpack(batch([bytes(1 << 20)] * 30, codec=4), 0, 0, ()))
    assert [offset for piece in pieces for offset in piece.batch.offsets] == list(range(30))
    assert max(piece.batch.size for piece in pieces) < PIECE_BYTES + (1 << 20)
