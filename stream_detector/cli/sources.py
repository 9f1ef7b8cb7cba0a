"""The events that a command's argument names."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from stream_detector.errors import UserError
from stream_detector.events.decoding.raw_records import Records
from stream_detector.events.source import RecordSource, Source, chain, open_source
from stream_detector.settings.kafka import SourceSettings, topic_name

TOPIC_PREFIX = "kafka:"


def open_events(names: list[str], settings: SourceSettings, output: Path | None = None) -> Source:
    """Files, and `kafka:TOPIC` between --since and --until. None may be the command's `output`."""
    if (settings.since or settings.until) and not any(name.startswith(TOPIC_PREFIX) for name in names):
        raise UserError("--since and --until apply only to kafka:TOPIC; leave them out for a file")
    if output and any(Path(name).resolve() == output.resolve() for name in names):
        raise UserError(f"--output would replace {output}, which holds the events; name another file")
    return chain([_open(name, settings) for name in names])


def _open(name: str, settings: SourceSettings) -> Source:
    if name.startswith(TOPIC_PREFIX):
        return _open_topic(name.removeprefix(TOPIC_PREFIX), settings)
    return open_source(Path(name), settings)


def _open_topic(name: str, settings: SourceSettings) -> Source:
    """The offsets are fixed now, so that every pass reads the same records."""
    # Imported late, since reading a file should not load the Kafka client.
    from stream_detector.service.decoder_input import records_of
    from stream_detector.transport.cluster import Cluster
    from stream_detector.transport.range_reader import RangeReader
    from stream_detector.transport.registry import Registry
    from stream_detector.transport.topics import Topics

    settings.require_brokers()
    try:
        topic_name(name)
    except ValueError as error:
        raise UserError(f"{name!r} is not a topic's name; {error}") from None
    cluster = Cluster(settings)
    with closing(Topics(cluster)) as topics:
        topic = topics.existing(name)
        ranges = topics.offset_ranges(topic, settings.since or "earliest", settings.until or "latest")
    if not any(ranges.values()):
        cure = "widen --since and --until" if settings.since or settings.until else "check its name"
        raise UserError(f"topic {name} has no records to read; {cure}")

    def read() -> Iterator[Records]:
        with closing(RangeReader(cluster, name)) as reader:
            yield from filter(None, map(records_of, reader.interleaved(ranges)))

    return RecordSource(read, Registry(settings, cluster.on_wait) if settings.schema_registry else None)
