"""At-least-once commits: an offset is committed only after everything written before it is acknowledged."""

import time

from stream_detector.transport.member import Commit, Member
from stream_detector.transport.producer import Producer

COMMIT_SECONDS = 1


class Progress:
    def __init__(self, member: Member, producer: Producer) -> None:
        self.positions: dict[int, int] = {}
        """For each owned partition, the offset before which every output has been handed to the producer."""
        self.metadata: dict[int, str] = {}
        self.delivered: dict[int, Commit] = {}
        """The latest positions before which every output is acknowledged. They are safe to commit."""
        self._member, self._producer = member, producer
        self._awaited: dict[int, Commit] = {}
        """Later positions, which count as delivered once `_awaited_writes` are acknowledged."""
        self._awaited_writes = 0
        self._committed: dict[int, Commit] = {}
        self._next_commit_at = 0.0

    def commit_async(self) -> None:
        """Commit what is delivered, about once a second. Never waits."""
        self._producer.check_delay()
        self._update_delivered()
        succeeded = self._member.commit_result()
        if succeeded is False:
            self._committed = {}
        if succeeded is not None and time.monotonic() >= self._next_commit_at:
            self._next_commit_at = time.monotonic() + COMMIT_SECONDS
            if self.delivered != self._committed:
                self._committed = dict(self.delivered)
                self._member.commit_async(self._committed)

    def commit(self) -> bool:
        """Deliver everything, commit, and wait. False if the partitions may have gone to another member."""
        self._producer.flush()
        self._update_delivered()
        if not (self._member.commit_result() and self.delivered == self._committed):
            self._committed = {}
            if not self._member.commit(self.delivered):
                return False
            self._committed = dict(self.delivered)
        return True

    def forget(self, partition: int) -> None:
        self._committed = {}
        for entries in (self.positions, self.metadata, self.delivered, self._awaited):
            entries.pop(partition, None)

    def _update_delivered(self) -> None:
        acknowledged, sent = self._producer.acknowledged(), self._producer.sent
        if acknowledged >= self._awaited_writes:
            latest = self._commits()
            self.delivered = latest if acknowledged == sent else self._awaited
            self._awaited, self._awaited_writes = latest, sent

    def _commits(self) -> dict[int, Commit]:
        return {key: Commit(offset, self.metadata.get(key, "")) for key, offset in self.positions.items()}
