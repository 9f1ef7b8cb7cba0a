"""Refusing a topic that spreads an entity's events over partitions, so that no state sees them all."""

import shlex

import polars as pl

from stream_detector.errors import UserError
from stream_detector.events.decoding.decoder import Decoder, own_fields
from stream_detector.events.decoding.raw_records import KEY
from stream_detector.events.decoding.wire_format import Schemas
from stream_detector.events.schema import FieldType, Schema
from stream_detector.service.decoder_input import records_of
from stream_detector.settings.training import Roles
from stream_detector.transport.range_reader import RangeReader
from stream_detector.transport.record_format.record_table import Batch
from stream_detector.transport.topics import Topic, Topics

SAMPLE_RECORDS = 20_000
SAMPLE_BYTES = 32 << 20
SPREAD_SHARE = 0.2
"""A topic is refused above this share of spread events, among those whose entity repeats in the sample."""
FEWEST_EVENTS = 6


def refuse_spread(
    roles: Roles, topic: Topic, topics: Topics, reader: RangeReader, schemas: Schemas | None
) -> None:
    """Looks at the partitions of the latest records, so any key and partitioner that works is accepted."""
    if roles.kind == "records" or not roles.entity or topic.partitions == 1:
        return
    records = records_of(_latest(topic, topics, reader))
    schema = Schema(fields=dict.fromkeys(roles.entity, FieldType.CATEGORY))
    events = Decoder(schema, schemas).decode(records)
    sample = pl.DataFrame(
        {
            "entity": events.columns.to_struct(),
            "key": own_fields(records, [KEY])[KEY],
            "partition": records.partitions,
            "time": records.timestamps,
        }
    )
    has_entity = events.columns.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    if events.rejected:
        has_entity.scatter(list(events.rejected), False)
    spread, repeated = _count_spread(sample.filter(has_entity))
    if spread >= FEWEST_EVENTS and spread > SPREAD_SHARE * repeated:
        flags = " ".join(f"--entity {shlex.quote(field)}" for field in roles.entity)
        raise UserError(
            f"topic {topic.name} is not keyed by {' and '.join(roles.entity)}, so each one's events are"
            f" spread over partitions; run `stream-detector rekey --topic {topic.name} {flags}`"
            f" and read --topic {topic.name}-by-entity"
        )


def _latest(topic: Topic, topics: Topics, reader: RangeReader) -> Batch:
    batches = []
    for partition, held in topics.offset_ranges(topic).items():
        size = 0
        for batch in reader.read_remaining({partition: held[-SAMPLE_RECORDS // topic.partitions :]}):
            batches.append(batch)
            if (size := size + len(batch.data)) > SAMPLE_BYTES // topic.partitions:
                break
    return Batch.joined(batches)


def _count_spread(sample: pl.DataFrame) -> tuple[int, int]:
    """How many events belong to entities that are spread over partitions, and to all entities that repeat.

    An entity that keeps its key and moves at most twice is not spread: the topic was given more partitions.
    """
    moves = (pl.col("partition").diff() != 0).sum()
    one_key = (pl.col("key").n_unique() == 1) & pl.col("key").is_not_null().all()
    entities = (
        sample.sort("time", maintain_order=True)
        .group_by("entity")
        .agg(events=pl.len(), spread=(moves > 2) | ((moves > 0) & ~one_key))
        .filter(pl.col("events") > 1)
    )
    return int(entities.filter("spread")["events"].sum()), int(entities["events"].sum())
