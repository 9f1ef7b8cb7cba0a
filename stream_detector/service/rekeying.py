"""Copying a topic into one that is keyed by the entity, at least once and in the order of time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stream_detector.arrays import Integers
from stream_detector.errors import UserError
from stream_detector.events.decoder import Decoder
from stream_detector.events.files import keys_of
from stream_detector.events.framed import Schemas
from stream_detector.events.records import Records
from stream_detector.events.schema import FieldType, Schema
from stream_detector.packed import NULL, Packed
from stream_detector.service import logs
from stream_detector.service.progress import Progress
from stream_detector.service.records import records_of, without_tombstones
from stream_detector.service.status import Status
from stream_detector.service.stopping import Stop
from stream_detector.settings.kafka import RekeySettings
from stream_detector.transport.batch import Batch
from stream_detector.transport.bulk import BulkWriter
from stream_detector.transport.member import Member
from stream_detector.transport.ranges import RangeReader
from stream_detector.transport.topics import Topics

UNKEYED_AT_START = 10


class Keying:
    """Keys from fields. A run of records at the start that all lack them means a misspelt name."""

    def __init__(self, fields: Sequence[str], schemas: Schemas | None = None) -> None:
        self._fields = fields
        self._decoder = Decoder(Schema(fields=dict.fromkeys(fields, FieldType.CATEGORY)), schemas)
        self._unkeyed, self._found = 0, False

    def keys(self, records: Records) -> Packed:
        return self.checked(keys_of(self._decoder.decode(records).columns)) if self._fields else records.keys

    def checked(self, keys: Packed) -> Packed:
        self._found = self._found or not self._fields or bool((keys.lengths != NULL).any())
        self._unkeyed += len(keys)
        if not self._found and self._unkeyed >= UNKEYED_AT_START:
            raise UserError(
                f"the first {self._unkeyed} events have no {' or '.join(self._fields)}; check the name"
            )
        return keys


@dataclass
class Rekeyer:
    settings: RekeySettings
    topics: Topics
    member: Member
    backlog: RangeReader
    progress: Progress
    keying: Keying
    writer: BulkWriter

    def run(self, status: Status) -> None:
        positions, stop = self.progress.positions, status.stop
        goals: dict[int, int] = {}
        while not stop.requested:
            if self.member.must_join():
                self._join()
                goals = self.topics.ends(self.member.topic, positions)
            if self.settings.until_caught_up and all(positions[key] >= goal for key, goal in goals.items()):
                break
            polled = self.member.poll(ahead=False)
            self.member.check_contact(positions)
            ends = {key: end.offset for key in positions if (end := self.member.end(key))}
            if polled.oversized or any(
                (positions | polled.positions)[key] < end for key, end in ends.items()
            ):
                self._catch_up(stop)
            else:
                self._copy(polled.batch)
                positions |= polled.positions
            self.progress.commit_soon()
            status.turned(serving=True)

    def _catch_up(self, stop: Stop) -> None:
        """Polls would bring a backlog a partition at a time, and so each entity's events out of order."""
        positions = self.progress.positions
        ends = self.topics.ends(self.member.topic, positions)
        for batch in self.backlog.interleaved({key: range(positions[key], end) for key, end in ends.items()}):
            self._copy(batch)
            last = np.flatnonzero(np.diff(batch.partitions, append=-1))
            positions |= zip(batch.partitions[last].tolist(), (batch.offsets[last] + 1).tolist(), strict=True)
            self.progress.commit_soon()
            if stop.requested or self.member.must_join():
                break
        else:
            positions |= {key: max(end, positions[key]) for key, end in ends.items()}
        self.member.seek(positions)

    def _copy(self, batch: Batch) -> None:
        if batch := without_tombstones(batch):
            keys = self.keying.keys(records_of(batch))
            order = np.argsort(_in_partition_order(batch), kind="stable")
            batch = batch.take(order)
            self.writer.write(keys.take(order), batch.values, batch.timestamps, batch.headers)

    def _join(self) -> None:
        self.progress.commit()
        for partition in list(self.progress.positions):
            self.progress.forget(partition)
        owned, topic = self.member.join(), self.member.topic
        commits = self.member.committed(range(self.member.partition_count()))
        known = min((int(mark) for _, mark in commits.values() if mark.isdecimal()), default=math.inf)
        beginnings = self.topics.beginnings(topic, owned)
        chosen = self.topics.starts(topic, owned, self.settings.beginning)
        for key in owned:
            # A partition that was added after the group began has no records from before it.
            offset = (
                commits[key].offset if key in commits else beginnings[key] if key >= known else chosen[key]
            )
            if offset < beginnings[key]:
                logs.warning(
                    "records expired before they were copied",
                    partition=key,
                    skipped_records=beginnings[key] - offset,
                )
            self.progress.positions[key] = max(offset, beginnings[key])
            self.progress.metadata[key] = str(self.member.partition_count())
        self.member.seek(self.progress.positions)
        self.progress.commit()
        logs.info("ready", topic=topic, offsets=self.progress.positions)


def _in_partition_order(batch: Batch) -> Integers:
    """Timestamps, lowered where needed so that sorting by them keeps each partition's own order."""
    runs = np.split(batch.timestamps, np.flatnonzero(np.diff(batch.partitions)) + 1)
    return np.concatenate([np.minimum.accumulate(run[::-1])[::-1] for run in runs])
