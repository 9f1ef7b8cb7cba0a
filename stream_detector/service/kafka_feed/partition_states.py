"""Keeping a detector's state in step with the committed offsets: restore, replay and checkpoint."""

import time
from collections.abc import Callable, Collection, Mapping

import msgspec
import numpy as np

from stream_detector.detection.checkpoint import UnusableCheckpoint, model_of
from stream_detector.detection.detector import Detector
from stream_detector.detection.stream import Stream
from stream_detector.errors import UserError
from stream_detector.events.decoding.decoder import Decoder
from stream_detector.service import logs
from stream_detector.service import metric_catalogue as catalogue
from stream_detector.service.decoder_input import records_of
from stream_detector.service.kafka_feed.clients import Clients
from stream_detector.service.kafka_feed.start_offsets import Start
from stream_detector.service.kafka_feed.topic_identity import checksum_of
from stream_detector.service.metrics import Metrics
from stream_detector.service.model_watcher import ModelWatcher
from stream_detector.service.progress import Progress
from stream_detector.service.stopping import Interrupted, Stop
from stream_detector.transport.checkpoint_store import Owner, Pointer
from stream_detector.transport.member import Commit
from stream_detector.transport.reader import PositionLostError
from stream_detector.transport.record_format.record_table import Batch

CHECKPOINT_BYTES_PER_SECOND = 1 << 20


class PartitionStates:
    """For each partition in `pointers`, the detector holds that checkpoint plus the events scored since."""

    def __init__(
        self,
        clients: Clients,
        progress: Progress,
        models: ModelWatcher,
        stream: Stream,
        owner: Callable[[], Owner],
        metrics: Metrics,
        stop: Stop,
    ):
        self._clients, self._progress, self._models = clients, progress, models
        self.stream, self._owner, self._metrics, self._stop = stream, owner, metrics, stop
        self.detector = models.detector(stream)
        self.pointers: dict[int, Pointer] = {}
        self.changed_by_silence: set[int] = set()
        """Partitions that need a checkpoint even if they have had no new event."""

    def still_holds(self, partition: int, commit: Commit | None) -> bool:
        """Whether no other member has taken the partition further since this one had it."""
        theirs = Pointer.parse(commit.metadata) if commit else None
        mine = self.pointers.get(partition)
        if not (commit and theirs and mine):
            return False
        return theirs.id == mine.id and commit.offset <= self._progress.positions[partition]

    def note_last_records(self, batch: Batch) -> None:
        """Put the checksum of each partition's last record in its next commit."""
        for row in batch.last_rows():
            partition = int(batch.partitions[row])
            pointer = msgspec.structs.replace(self.pointers[partition], last_record=checksum_of(batch, row))
            self._set_pointer(partition, pointer)

    def forget(self, partitions: Collection[int]) -> None:
        for partition in list(partitions):
            self.detector.drop(partition)
            self._progress.forget(partition)
            self.pointers.pop(partition, None)

    def take_over(self, starts: Mapping[int, Start]) -> bool:
        """Restore each partition, and checkpoint those that need it. False if the group rebalanced."""
        unsaved = {}
        for partition, start in starts.items():
            reset, version = start.reset, None
            try:
                version = self._restore(partition, start.pointer, start.offset) if start.pointer else None
            except (UnusableCheckpoint, PositionLostError) as error:
                self.detector.drop(partition)
                reset = "damaged" if isinstance(error, UnusableCheckpoint) else "expired"
            if reset:
                self._metrics.add(catalogue.STATE_RESETS, 1, reset)
                self._metrics.add(catalogue.SKIPPED, start.skipped)
                details = {"partition": partition, "offset": start.offset, "skipped_records": start.skipped}
                logs.warning("starting again from the model's own state", reason=reset, **details)
            if version and start.pointer:
                self._set_pointer(partition, start.pointer)
                self._progress.positions[partition] = start.offset
            topic_id = start.pointer.topic_id if start.pointer else None
            if version != self.detector.model.id or topic_id != self._clients.topic.id:
                unsaved[partition] = start.offset
        return self._save(unsaved)

    def checkpoint(self, partitions: Collection[int]) -> bool:
        """False if the group rebalanced. The partitions are then forgotten until they are taken over."""
        return self._save({partition: self._progress.positions[partition] for partition in partitions})

    def changed(self) -> list[int]:
        positions = self._progress.positions
        return [
            key
            for key, at in self.pointers.items()
            if positions[key] > at.offset or key in self.changed_by_silence
        ]

    def checkpoint_if_due(self, interval: float) -> None:
        """Checkpoint at most one partition, the longest overdue, so that scoring pauses only briefly."""
        stored = sum(pointer.size for pointer in self.pointers.values())
        made_before = time.time() - max(interval, stored / CHECKPOINT_BYTES_PER_SECOND)
        oldest = min(self.changed(), key=lambda partition: self.pointers[partition].time, default=None)
        if oldest is not None and self.pointers[oldest].time < made_before:
            self.checkpoint([oldest])

    def report(self) -> None:
        changed, now, pointers = self.changed(), time.time(), self.pointers.items()
        times = {key: pointer.time if key in changed else now for key, pointer in pointers}
        self._metrics.replace(catalogue.CHECKPOINT_TIME, times)
        self._metrics.replace(catalogue.CHECKPOINT_BYTES, {key: pointer.size for key, pointer in pointers})

    def _save(self, offsets: Mapping[int, int]) -> bool:
        if not offsets:
            return True
        started, store, progress = time.monotonic(), self._clients.checkpoints, self._progress
        topic, origin = self._clients.topic, self.stream.topic_id
        previous = {partition: self.pointers.get(partition) for partition in offsets}
        # 1. Write the chunks. If the process dies here, step 3 of a later checkpoint deletes them.
        for partition, offset in offsets.items():
            state = self.detector.checkpoint(partition)
            pointer = store.write(topic, origin, partition, offset, state, previous[partition])
            self._set_pointer(partition, pointer)
            progress.positions[partition] = offset
            self.changed_by_silence.discard(partition)
            self._clients.member.keep_alive()
        # 2. Commit the pointers. The broker refuses this from a member that has been replaced.
        if not progress.commit():
            self.forget(offsets)
            return False
        # 3. Delete the older checkpoints, which were needed until that commit.
        for partition in offsets:
            pointer = store.delete_older(partition, self.pointers[partition], previous[partition])
            self._set_pointer(partition, pointer)
        pause = time.monotonic() - started
        self._metrics.observe(catalogue.CHECKPOINT_PAUSE, np.array([pause]))
        logs.debug("checkpointed", partitions=list(offsets), seconds=round(pause, 3))
        return True

    def _set_pointer(self, partition: int, pointer: Pointer) -> None:
        self.pointers[partition] = pointer
        self._progress.metadata[partition] = msgspec.structs.replace(pointer, owner=self._owner()).text()

    def _restore(self, partition: int, pointer: Pointer, offset: int) -> str:
        """Bring the state up to `offset`, and return the model version that made the checkpoint."""
        started, state = time.monotonic(), self._clients.checkpoints.read(partition, pointer)
        if state is None:
            raise UnusableCheckpoint
        # Events since the checkpoint are replayed under the model that scored them, to get the same state.
        version, replayer = model_of(state), self.detector
        if version != self.detector.model.id and pointer.offset < offset:
            try:
                replayer = self._models.detector(self.stream, version)
            except UserError as error:
                logs.warning("replaying under the current model", partition=partition, problem=str(error))
        replayer.restore(partition, state)
        del state
        self._replay(replayer, partition, range(pointer.offset, offset))
        if replayer is not self.detector:
            self.detector.restore(partition, replayer.checkpoint(partition))
        seconds = round(time.monotonic() - started, 3)
        logs.info(
            "restored", partition=partition, offset=offset, replayed=offset - pointer.offset, seconds=seconds
        )
        return version

    def _replay(self, detector: Detector, partition: int, offsets: range) -> None:
        decoder = Decoder(detector.schema, self._clients.schemas)
        for records in map(records_of, self._clients.event_reader.read(partition, offsets)):
            if self._stop.requested:
                raise Interrupted
            detector.detect(decoder.decode(records))
            self._metrics.add(catalogue.REPLAYED, len(records))
            self._clients.member.keep_alive()
