"""The service's side of Kafka: one member of a consumer group."""

import time
from collections.abc import Mapping, Sequence

from stream_detector.detection.alert import Alert
from stream_detector.detection.detector import Detector
from stream_detector.detection.health import Health
from stream_detector.detection.privacy import redacted_fields
from stream_detector.detection.stream import Stream
from stream_detector.detection.verdicts import Verdicts
from stream_detector.events.batch import Events, Rejection
from stream_detector.events.decoding.decoder import Decoder
from stream_detector.service import logs
from stream_detector.service import metric_catalogue as catalogue
from stream_detector.service.decoder_input import records_of
from stream_detector.service.kafka_feed.admission import Admission
from stream_detector.service.kafka_feed.clients import Clients
from stream_detector.service.kafka_feed.key_check import refuse_spread
from stream_detector.service.kafka_feed.lag import Lag
from stream_detector.service.kafka_feed.messages import Messages
from stream_detector.service.kafka_feed.partition_states import PartitionStates
from stream_detector.service.kafka_feed.score_records import score_records
from stream_detector.service.kafka_feed.start_offsets import Start, find_starts
from stream_detector.service.kafka_feed.topic_identity import find_origin
from stream_detector.service.metrics import Metrics
from stream_detector.service.model_watcher import ModelWatcher
from stream_detector.service.progress import Progress
from stream_detector.service.status import Status
from stream_detector.settings.service import ServiceSettings
from stream_detector.transport.fetching import End
from stream_detector.transport.reader import Polled, PositionLostError
from stream_detector.transport.record_format.decompression import BATCH_BYTES
from stream_detector.transport.record_format.record_table import EMPTY

OVERSIZED = Rejection("too_large", f"a compressed batch of records that expands past {BATCH_BYTES >> 20} MiB")
SPREAD_CHECKS = (30, 300, 3_000, 30_000)
"""The keys are checked again after these many records, since a topic may be empty at the start."""
RECONNECT_SECONDS = 10
"""After an outage, producers get this long to come back before their sensors count as silent."""
REPORT_SECONDS = 0.2
REJECTION_LOG_SECONDS = 10


class KafkaFeed:
    def __init__(
        self,
        clients: Clients,
        settings: ServiceSettings,
        models: ModelWatcher,
        metrics: Metrics,
        status: Status,
    ) -> None:
        self._clients, self._settings, self._models = clients, settings, models
        self._metrics, self._status = metrics, status
        self._member = clients.member
        self._member.on_commit_failure = lambda: metrics.add(catalogue.COMMIT_FAILURES)
        self._messages = Messages(settings, metrics)
        self._progress = Progress(clients.member, clients.producer)
        self._lag = Lag(settings.topic, clients.topics_without_retry, metrics)
        self._admission = Admission(clients, settings, models, status.stop)
        self._state = self._new_state(clients.topic.id)
        self._decoder = self._new_decoder()
        self._decoder.warm_up()
        self._polled, self._records = Polled(EMPTY, [], {}), records_of(EMPTY)
        self._initial_ends: dict[int, int] = {}
        """Where each partition ended when it was taken over, which is where --until-caught-up stops."""
        self._records_read = 0
        self._report_due = self._rejection_log_due = 0.0
        self.serving = False
        self._refuse_spread()

    @property
    def detector(self) -> Detector:
        return self._state.detector

    @property
    def finished(self) -> bool:
        reached = (offset >= self._initial_ends[key] for key, offset in self._progress.positions.items())
        return self._settings.until_caught_up and self.serving and all(reached)

    def read(self) -> Events | None:
        if self._member.must_join() or not self.serving or self._topic_was_replaced():
            self._join()
            return None
        try:
            self._polled = self._member.poll()
        except PositionLostError as loss:
            self._recover(loss.divergences)
            return None
        self._member.check_contact(self._progress.positions)
        if self._topic_was_replaced():
            return None
        self._records = records_of(self._polled.batch)
        if not len(self._records):
            self._advance()
            return None
        self._admission.check_records(self._records)
        before, self._records_read = self._records_read, self._records_read + len(self._records)
        if any(before < count <= self._records_read for count in SPREAD_CHECKS):
            self._refuse_spread()
        return self._decoder.decode(self._records)

    def publish(self, alerts: Sequence[Alert]) -> None:
        for alert in alerts:
            self._clients.producer.send(self._messages.alert(alert))
            if alert.kind == "silence":
                self._state.changed_by_silence.add(alert.source.partition)

    def complete(self, verdicts: Verdicts) -> None:
        records = self._records
        for row, why in sorted(verdicts.events.rejected.items()):
            place = int(records.partitions[row]), int(records.offsets[row])
            self._reject(records.keys[row], records.values[row], why, *place)
        if self._clients.scores and verdicts.scored.any():
            self._clients.scores.write(*score_records(verdicts, self.detector.model.id))
        if verdicts.flags:
            stamps = records.timestamps[verdicts.flagged]
            delays = time.time() - stamps[stamps >= 0] / 1000
            self._metrics.observe(catalogue.ALERT_DELAY, delays.clip(min=0))
        self._advance()

    def caught_up(self) -> Mapping[int, float]:
        if self._settings.until_caught_up or self._status.seconds_since_stall() < RECONNECT_SECONDS:
            return {}
        ends = ((key, offset, self._member.end(key)) for key, offset in self._progress.positions.items())
        return {key: end.time for key, offset, end in ends if end and offset >= end.offset}

    def health(self) -> Health:
        return self.detector.health()

    def reload(self) -> None:
        """A new model scores nothing until its first checkpoint is committed, so replay uses the same one."""
        if model := self._models.newer(self._admission.check_model):
            self.detector.switch(model)
            self._decoder = self._new_decoder()
            self._state.checkpoint(self._state.pointers)
        self._admission.check_concurrent_start(self._progress.positions)

    def commit(self) -> None:
        self._progress.commit_async()
        if time.monotonic() >= self._report_due:
            if not self._member.must_join():
                self._state.checkpoint_if_due(self._settings.checkpoint_interval)
            self._report()

    def finish(self, between_batches: bool) -> None:
        if not self.serving:
            return  # a join committed what it could before it began, and the partitions may have moved since
        committed = self._progress.commit()
        if committed and between_batches:
            committed = self._state.checkpoint(self._state.changed()) and self._progress.commit()
        if not committed:
            logs.warning("the group moved on before the last commit, so some alerts may be published again")

    def _advance(self) -> None:
        """Account for the rest of the last poll, and move the positions past it."""
        for batch in self._polled.oversized:
            self._reject(None, batch.data, OVERSIZED, batch.partition, batch.offset)
            self._metrics.add(catalogue.DEAD_LETTERS, 1, OVERSIZED.reason)
        self._metrics.add(catalogue.TOMBSTONES, len(self._polled.batch) - len(self._records))
        self._progress.positions |= self._polled.positions
        self._state.note_last_records(self._polled.batch)

    def _reject(
        self, key: bytes | None, value: bytes | None, why: Rejection, partition: int, offset: int
    ) -> None:
        redacted = bool(redacted_fields(self._models.settings, self.detector.model))
        self._clients.producer.send(self._messages.dead_letter(key, value, why, partition, offset, redacted))
        if time.monotonic() >= self._rejection_log_due:
            self._rejection_log_due = time.monotonic() + REJECTION_LOG_SECONDS
            logs.warning(
                "dead letter", reason=why.reason, detail=why.detail, partition=partition, offset=offset
            )

    def _join(self) -> None:
        clients, positions = self._clients, self._progress.positions
        # 1. Commit what is done, so that the next owner repeats no alert.
        self._progress.commit()
        self.serving = False
        self._status.note_turn(serving=False)
        self._report()
        owned = self._member.join()
        self._metrics.add(catalogue.REBALANCES)
        # 2. Keep the state of the partitions that no other member has read meanwhile.
        former, clients.topic = clients.topic, clients.topics.wait_for(clients.topic.name)
        commits = self._member.committed(range(clients.topic.partitions))
        origin = find_origin(clients, commits)
        if clients.topic.id != former.id or origin != self._state.stream.topic_id:
            self._state.forget(positions)
            self._state, self._initial_ends = self._new_state(origin), {}
        held = {key for key in owned if self._state.still_holds(key, commits.get(key))}
        self._state.forget(positions.keys() - held)
        # 3. Restore the rest. Their last owner may already have seen a newer model.
        self.reload()
        if held - positions.keys():
            return  # the group rebalanced again during that reload
        gained = [partition for partition in owned if partition not in held]
        self._initial_ends |= clients.topics.ends(clients.topic.name, gained)
        self._take_over(find_starts(clients, gained, commits, origin, self._settings))
        if fresh := [partition for partition in gained if partition not in commits]:
            offsets = {partition: positions.get(partition) for partition in fresh}
            logs.info("the group has no offsets here yet", start=self._settings.beginning, offsets=offsets)
        if self.serving:
            logs.info("ready", topic=clients.topic.name, partitions=owned, model=self.detector.model.id)

    def _recover(self, divergences: Mapping[int, int | None]) -> None:
        """Start these partitions again, since retention or truncation removed their next records."""
        clients, positions, starts = self._clients, self._progress.positions, {}
        if clients.topics.wait_for(clients.topic.name).id != clients.topic.id:
            self.serving = False
            return
        for partition, beginning in clients.topics.beginnings(clients.topic.name, divergences).items():
            skipped = max(0, beginning - positions[partition])
            offset = max(beginning, divergences[partition] or 0)
            starts[partition] = Start(offset, reset="expired" if skipped else "truncated", skipped=skipped)
        self._state.forget(starts)
        self._initial_ends |= clients.topics.ends(clients.topic.name, starts)
        self._take_over(starts)

    def _take_over(self, starts: Mapping[int, Start]) -> None:
        self.serving = self._state.take_over(starts)
        if self.serving:
            self._member.seek(self._progress.positions)
            self._report()

    def _topic_was_replaced(self) -> bool:
        return self._member.topic_id() not in ("", self._clients.topic.id)

    def _new_state(self, origin: str) -> PartitionStates:
        clients, owner, stop = self._clients, self._admission.owner, self._status.stop
        stream = Stream(self._settings.group, clients.topic.name, origin, clients.topic.partitions)
        return PartitionStates(clients, self._progress, self._models, stream, owner, self._metrics, stop)

    def _new_decoder(self) -> Decoder:
        return Decoder(self.detector.schema, self._clients.schemas)

    def _refuse_spread(self) -> None:
        clients, roles = self._clients, self.detector.model.roles
        refuse_spread(roles, clients.topic, clients.topics, clients.event_reader, clients.schemas)

    def _report(self) -> None:
        self._report_due = time.monotonic() + REPORT_SECONDS
        owned = self._progress.positions if self.serving else {}
        delivered = {key: commit.offset for key, commit in self._progress.delivered.items() if key in owned}
        ends = {key: self._member.end(key) or End(0, self._initial_ends[key]) for key in owned}
        self._lag.report(delivered, ends)
        self._metrics.set(catalogue.PARTITIONS, len(owned))
        self._state.report()
