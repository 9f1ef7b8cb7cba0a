"""`replay`: a file's events, or stdin's, to a topic."""

import itertools
import sys
from collections.abc import Iterator
from contextlib import closing
from typing import TypeAlias

from stream_detector.cli.pacing import Pacer
from stream_detector.errors import UserError
from stream_detector.events.decoding.raw_records import Records
from stream_detector.events.files.json_lines import json_lines
from stream_detector.packed import Packed
from stream_detector.service.rekey.copying import KeyBuilder
from stream_detector.service.stopping import Stop
from stream_detector.settings.commands import Replay
from stream_detector.transport.bulk_writer import BulkWriter
from stream_detector.transport.cluster import Cluster
from stream_detector.transport.lines import LineReader
from stream_detector.transport.producer import Producer
from stream_detector.transport.send_order import sequence_headers
from stream_detector.transport.topics import Topics

KeysAndValues: TypeAlias = tuple[Packed, Packed]
LONGEST_LINE = 16 << 20


def main(settings: Replay, file: str) -> None:
    settings.require_brokers()
    batches = _from_stdin(settings) if file == "-" else _from_file(file, settings)
    first = list(itertools.islice(batches, 1))  # a mistake in the input should not leave a new topic behind
    cluster = Cluster(settings)
    with closing(Topics(cluster)) as topics:
        topic = topics.ensure(settings.topic, settings.partitions)
        max_bytes = topics.max_bytes(topic.name)
    pacer, stop = Pacer(settings.rate), Stop()
    paced = (
        (keys.take(rows), values.take(rows))
        for keys, values in itertools.chain(first, batches)
        for rows in pacer.slices(len(values))
    )
    with closing(Producer(cluster)) as producer:
        writer = BulkWriter(producer, topic, max_bytes)
        for keys, values in paced:
            # Sequence numbers let a reader restore the file's order across partitions.
            headers = sequence_headers(writer.written, len(values)) if topic.partitions > 1 else None
            writer.write(keys, values, headers=headers)
            producer.check_delay()
            if stop.requested:
                break
        producer.flush()
    print(f"Sent {writer.written:,} events to {topic.name}.", file=sys.stderr)


def _from_file(file: str, settings: Replay) -> Iterator[KeysAndValues]:
    keying = KeyBuilder(settings.key)
    return ((keying.checked(keys), values) for keys, values in json_lines(file, settings, settings.key))


def _from_stdin(settings: Replay) -> Iterator[KeysAndValues]:
    """Yields several times a second, even if empty."""
    keying, lines = KeyBuilder(settings.key), LineReader(sys.stdin.fileno(), LONGEST_LINE)
    while not lines.ended:
        values = lines.read()
        if values.lengths.max(initial=0) > LONGEST_LINE:
            raise UserError(f"a line is longer than {LONGEST_LINE >> 20} MiB; send one event a line")
        keys = keying.keys(Records.of(values)) if len(values) else Packed.of([])
        yield keys, values
