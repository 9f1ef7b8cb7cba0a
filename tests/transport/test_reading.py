"""Whole batches must hold the records that kafka-python's own `poll()` gives."""

import random
from contextlib import closing

import numpy as np
import pytest
from kafka.partitioner import murmur2

from stream_detector.packed import Packed
from stream_detector.transport import range_reader
from stream_detector.transport.bulk_writer import BulkWriter
from stream_detector.transport.producer import Producer
from stream_detector.transport.range_reader import RangeReader
from stream_detector.transport.reader import PositionLostError, Reader
from stream_detector.transport.record_format.record_table import Batch
from stream_detector.transport.record_format.unpacking import PIECE_RECORDS
from stream_detector.transport.topics import Topics
from tests.support.processes import eventually


def rows(batch):
    columns = batch.partitions.tolist(), batch.offsets.tolist(), batch.timestamps.tolist()
    return [
        (*numbers, batch.keys[row], batch.values[row])
        for row, numbers in enumerate(zip(*columns, strict=True))
    ]


def stock(kafka, topic, offset=None):
    return [(r.partition, r.offset, r.timestamp, r.key, r.value) for r in kafka.read(topic, offset)]


def ours(kafka, topic, offset=0):
    ends, found = kafka.ends(topic), []
    positions = dict.fromkeys(ends, offset)
    with closing(Reader(kafka.cluster(), topic)) as reader:
        reader.assign(positions)

        def done():
            polled = reader.poll()
            found.extend(rows(polled.batch))
            positions.update(polled.positions)
            return positions == ends

        eventually(done, pause=0)
    return sorted(found)


def send_varied(producer, topic, count, seed=0):
    chance = random.Random(seed)
    for index in range(count):
        key = chance.choice([None, b"", b"key-%d" % chance.randrange(50)])
        value = chance.choice(
            [None if key is not None else b"", b"", chance.randbytes(20) * chance.randrange(30)]
        )
        headers = [("trace", b"x" * chance.randrange(200))] * chance.randrange(3)
        producer.send(
            topic, value, key, headers, timestamp_ms=1_700_000_000_000 + chance.randrange(-(10**9), 10**9)
        )
        if index % 400 == 0:
            producer.flush()
    producer.flush()


@pytest.mark.parametrize("codec", [None, "gzip", "snappy", "lz4", "zstd"])
def test_every_codec_from_the_beginning_and_from_inside_a_batch(kafka, codec):
    topic = kafka.topic(2, retention_ms=-1)
    with kafka.producer(compression_type=codec, linger_ms=1000) as producer:
        send_varied(producer, topic, 1000)
    assert len(expected := stock(kafka, topic)) == 1000
    assert ours(kafka, topic) == expected
    assert ours(kafka, topic, offset=17) == stock(kafka, topic, offset=17)


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_batches_that_the_broker_compressed_and_stamped(kafka, codec):
    topic = kafka.topic(compression_type=codec, message_timestamp_type="LogAppendTime")
    with kafka.producer(linger_ms=1000, batch_size=500_000) as producer:
        send_varied(producer, topic, 800)
    assert ours(kafka, topic) == stock(kafka, topic)


def test_one_record_a_batch_in_mixed_codecs(kafka):
    topic = kafka.topic()
    for codec in (None, "lz4", None):
        kafka.send(topic, [b"%d" % index * 30 for index in range(50)], batch_size=1, compression_type=codec)
    assert ours(kafka, topic) == stock(kafka, topic)


def test_aborted_transactions_are_skipped_and_their_markers_passed(kafka):
    topic = kafka.topic()
    with (
        kafka.producer(transactional_id=f"{topic}-a") as one,
        kafka.producer(transactional_id=f"{topic}-b") as two,
    ):
        one.init_transactions()
        two.init_transactions()
        for commits in [(True, False), (False, True), (False, False), (True, True), (True, False)]:
            for producer in (one, two):
                producer.begin_transaction()
            for producer, commit in 2 * list(zip((one, two), commits, strict=True)):
                producer.send(topic, b"kept" if commit else b"aborted").get()
            for producer, commit in zip((one, two), commits, strict=True):
                producer.commit_transaction() if commit else producer.abort_transaction()
    eventually(lambda: kafka.count(topic) == 30)
    assert [row[-1] for row in ours(kafka, topic)] == [b"kept"] * 10
    for offset in (0, 2, 9, 13):
        assert ours(kafka, topic, offset) == stock(kafka, topic, offset)


def test_a_compacted_topic_with_gaps(kafka):
    topic = kafka.topic(cleanup_policy="compact", segment_ms=100, min_cleanable_dirty_ratio=0.01)
    keys = [b"%d" % (index if index % 7 == 0 else index % 5) for index in range(300)]
    kafka.send(topic, [b"old"] * 300, keys, compression_type="lz4")

    def compacted():
        kafka.send(topic, [b"rolls the segment"], [b"last"])
        return len(kafka.read(topic)) < 150

    eventually(compacted, pause=0.3)
    kafka.configure(topic, cleanup_policy="delete")
    eventually(
        lambda: all(ours(kafka, topic, offset) == stock(kafka, topic, offset) for offset in (0, 9)), 10
    )


def test_a_position_that_retention_passed_is_reported(kafka):
    topic = kafka.topic()
    kafka.send(topic, [b"x"] * 10)
    kafka.expire(topic, before=5)
    with pytest.raises(PositionLostError):
        ours(kafka, topic, offset=2)


def write_in_bulk(kafka, topic, keys, values, timestamps):
    cluster = kafka.cluster()
    with closing(Topics(cluster)) as topics, closing(Producer(cluster)) as producer:
        writer = BulkWriter(producer, topics.existing(topic), topics.max_bytes(topic))
        writer.write(Packed.of(keys), Packed.of(values), timestamps)
        producer.flush()


def test_bulk_writes_read_back_in_order_on_the_partitions_that_java_would_choose(kafka):
    topic, chance = kafka.topic(3, max_message_bytes=5000, retention_ms=-1), random.Random(1)
    keys = [chance.choice([None, chance.randbytes(chance.randrange(12))]) for _ in range(1000)]
    values = [chance.choice([None, b"", chance.randbytes(chance.randrange(300))]) for _ in keys]
    timestamps = 1_700_000_000_000 + np.array([chance.randrange(10**10) for _ in keys])
    write_in_bulk(kafka, topic, keys, values, timestamps)
    partitions = [(row if key is None else murmur2(key) & 0x7FFFFFFF) % 3 for row, key in enumerate(keys)]
    expected = sorted(zip(partitions, timestamps.tolist(), keys, values, strict=True), key=lambda row: row[0])
    assert [(partition, *rest) for partition, _, *rest in stock(kafka, topic)] == expected


def test_a_range_is_interleaved_by_time_and_the_same_on_every_pass(kafka):
    topic, count = kafka.topic(3, retention_ms=-1), 60_000
    timestamps = 1_700_000_000_000 + np.arange(count)
    timestamps[100] = 0  # a wrong clock must hold back no partition
    keys = [b"%d" % (index % (1 if index < count // 2 else 40)) for index in range(count)]
    write_in_bulk(kafka, topic, keys, [b"x" * 150] * count, timestamps)
    ranges = {partition: range(5, end - 5) for partition, end in kafka.ends(topic).items()}
    with closing(RangeReader(kafka.cluster(), topic)) as reader:
        batches, again = list(reader.interleaved(ranges)), list(reader.interleaved(ranges))
    assert list(map(rows, batches)) == list(map(rows, again))
    whole = Batch.joined(batches)
    for partition, offsets in ranges.items():
        assert whole.offsets[whole.partitions == partition].tolist() == list(offsets)
    assert np.quantile(np.abs(whole.timestamps - np.sort(whole.timestamps)), 0.99) < count / 30


def test_one_huge_batch_is_polled_and_read_in_bounded_parts(kafka):
    topic, count = kafka.topic(), 3 * PIECE_RECORDS + 5
    kafka.send(topic, [b"{}"] * count, compression_type="zstd", batch_size=8 << 20, linger_ms=60_000)
    with closing(Reader(kafka.cluster(), topic)) as reader:
        reader.assign({0: 3})
        polls = [eventually(lambda: (polled := reader.poll()).positions and polled) for _ in range(4)]
    assert [len(polled.batch) for polled in polls] == [PIECE_RECORDS] * 3 + [2]
    assert [polled.positions[0] for polled in polls] == [polled.batch.offsets[-1] + 1 for polled in polls]
    with closing(RangeReader(kafka.cluster(), topic)) as reader:
        batches = list(reader.read(0, range(count)))
    assert max(map(len, batches)) == PIECE_RECORDS
    assert Batch.joined(batches).offsets.tolist() == list(range(count))


def test_a_range_of_large_records_is_interleaved_in_rounds_of_bounded_bytes(kafka, monkeypatch):
    monkeypatch.setattr(range_reader, "ROUND_BYTES", 100_000)
    topic = kafka.topic(2, retention_ms=-1)
    write_in_bulk(kafka, topic, [None] * 100, [bytes(10_000)] * 100, 1_700_000_000_000 + np.arange(100))
    with closing(RangeReader(kafka.cluster(), topic)) as reader:
        batches = list(reader.interleaved({0: range(50), 1: range(50)}))
    assert sum(map(len, batches)) == 100 and max(map(len, batches)) <= 12
