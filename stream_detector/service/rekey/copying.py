"""Copying a topic into one that is keyed by the entity, at least once and in the order of time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from stream_detector.errors import UserError
from stream_detector.events.decoding.decoder import Decoder
from stream_detector.events.decoding.raw_records import Records
from stream_detector.events.decoding.wire_format import Schemas
from stream_detector.events.files.json_lines import keys_of
from stream_detector.events.input_check import InputCheck
from stream_detector.events.schema import FieldType, Schema
from stream_detector.packed import NULL, Packed
from stream_detector.service import logs
from stream_detector.service.decoder_input import records_of, without_tombstones
from stream_detector.service.progress import Progress
from stream_detector.service.rekey.claims import Claim, ClaimCheck
from stream_detector.service.status import Status
from stream_detector.service.stopping import Stop
from stream_detector.settings.kafka import StartSettings
from stream_detector.transport.bulk_writer import BulkWriter
from stream_detector.transport.member import Member
from stream_detector.transport.range_reader import RangeReader
from stream_detector.transport.record_format.record_table import Batch
from stream_detector.transport.record_format.unpacking import Oversized
from stream_detector.transport.send_order import in_time_order
from stream_detector.transport.topics import Topics

UNKEYED_AT_START = 10


class KeyBuilder:
    """Makes keys from fields. If the first records all lack them, it raises: a name must be misspelt."""

    def __init__(self, fields: Sequence[str], schemas: Schemas | None = None) -> None:
        self.fields = list(fields)
        self._decoder = Decoder(Schema(fields=dict.fromkeys(fields, FieldType.CATEGORY)), schemas)
        self._format_check = InputCheck((), schemas)
        self._unkeyed = 0
        self.found = False
        """Whether any event has had a key. From then on, no record stops the copying."""

    def keys(self, records: Records) -> Packed:
        if self.fields and not self.found:
            self._format_check.require([records], more_may_come=True)
        return self.checked(self.unchecked_keys(records)) if self.fields else records.keys

    def unchecked_keys(self, records: Records) -> Packed:
        return keys_of(self._decoder.decode(records).columns)

    def checked(self, keys: Packed) -> Packed:
        self.found = self.found or not self.fields or bool((keys.lengths != NULL).any())
        self._unkeyed += len(keys)
        if not self.found and self._unkeyed >= UNKEYED_AT_START:
            raise UserError(
                f"the first {self._unkeyed} events have no {' or '.join(self.fields)}; check the name"
            )
        return keys


@dataclass
class Rekeyer:
    settings: StartSettings
    topics: Topics
    member: Member
    backlog: RangeReader
    progress: Progress
    key_builder: KeyBuilder
    writer: BulkWriter
    claims: ClaimCheck
    _source_partitions: int = 0

    def run(self, status: Status) -> None:
        positions, stop = self.progress.positions, status.stop
        initial_ends: dict[int, int] = {}
        self.backlog.on_oversized = self._copy_whole
        self.claims.before_joining()
        while not stop.requested:
            if self.member.must_join():
                self._join(stop)
                initial_ends = self.topics.ends(self.member.topic, positions)
                if not self.member.must_join():  # otherwise the commit of the claim failed
                    self._catch_up(stop)
                continue
            caught_up = all(positions[key] >= end for key, end in initial_ends.items())
            if self.settings.until_caught_up and caught_up:
                break
            polled = self.member.poll(prefetch=False)
            self.member.check_contact(positions)
            reached = positions | polled.positions
            if polled.oversized or any(self.member.is_behind(key, at) for key, at in reached.items()):
                self._catch_up(stop)
            else:
                self._copy(polled.batch)
                positions |= polled.positions
            self.progress.commit_async()
            status.note_turn(serving=True)

    def _catch_up(self, stop: Stop) -> None:
        """Copy a backlog merged by time. Polls bring one partition at a time, which would reorder events."""
        positions = self.progress.positions
        ends = self.topics.ends(self.member.topic, positions)
        for batch in self.backlog.interleaved({key: range(positions[key], end) for key, end in ends.items()}):
            self._copy(batch)
            rows = batch.last_rows()
            positions |= zip(batch.partitions[rows].tolist(), (batch.offsets[rows] + 1).tolist(), strict=True)
            self.progress.commit_async()
            if stop.requested or self.member.must_join():
                break
        else:
            positions |= {key: max(end, positions[key]) for key, end in ends.items()}
        self.member.seek(positions)

    def _copy(self, batch: Batch) -> None:
        if batch := without_tombstones(batch):
            keys = self.key_builder.keys(records_of(batch))
            order = in_time_order(batch)
            batch = batch.take(order)
            self.writer.write(keys.take(order), batch.values, batch.timestamps, batch.headers)
            self._renew_claim()

    def _copy_whole(self, batch: Oversized) -> None:
        """A batch that is too large to expand becomes one record, which the detector will dead-letter."""
        logs.warning("a batch is too large to expand", partition=batch.partition, offset=batch.offset)
        self.writer.write(Packed.of([None]), Packed.of([batch.data]))

    def _renew_claim(self) -> None:
        claim = Claim(self._source_partitions, self.key_builder.fields, self.key_builder.found)
        self.progress.metadata |= dict.fromkeys(self.progress.positions, claim.text())

    def _join(self, stop: Stop) -> None:
        self.progress.commit()
        for partition in list(self.progress.positions):
            self.progress.forget(partition)
        owned, topic = self.member.join(), self.member.topic
        if not self.claims.after_joining(owned, stop):
            return
        self._source_partitions = self.member.partition_count()
        commits = self.member.committed(range(self._source_partitions))
        claims = [claim for commit in commits.values() if (claim := Claim.parse(commit.metadata))]
        first_added = min((claim.partitions for claim in claims), default=math.inf)
        self.key_builder.found |= any(
            claim.found and claim.entity == self.key_builder.fields for claim in claims
        )
        offsets = self.topics.starts(topic, owned, self.settings.beginning, first_added)
        offsets |= {key: commit.offset for key, commit in commits.items()}
        for key, beginning in self.topics.beginnings(topic, owned).items():
            if (skipped := beginning - offsets[key]) > 0:
                logs.warning(
                    "records expired before they were copied", partition=key, skipped_records=skipped
                )
            self.progress.positions[key] = max(offsets[key], beginning)
        self._renew_claim()
        self.member.seek(self.progress.positions)
        self.progress.commit()
        logs.info("ready", topic=topic, offsets=self.progress.positions)
