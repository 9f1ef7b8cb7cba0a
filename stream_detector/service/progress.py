"""At-least-once commits: an offset is committed only after everything written before it is acknowledged."""

import time
from typing import NamedTuple

from stream_detector.transport.member import Commit, Member
from stream_detector.transport.producer import Producer

COMMIT_SECONDS = 1


class _Proposal(NamedTuple):
    commits: dict[int, Commit]
    writes: int
    """How many of the producer's writes must be acknowledged first."""


class Progress:
    def __init__(self, member: Member, producer: Producer) -> None:
        self.positions: dict[int, int] = {}
        """For each owned partition, the offset before which every output has been handed to the producer."""
        self.metadata: dict[int, str] = {}
        self._member, self._producer = member, producer
        self._proposal: _Proposal | None = None
        self._committed: dict[int, Commit] = {}
        self._due = 0.0
        self._delivered: dict[int, int] = {}
        self._undelivered: tuple[int, dict[int, int]] = (0, {})
        """A count of the producer's writes, and the positions that are delivered once those are."""

    def delivered(self) -> dict[int, int]:
        """The positions before which every output was acknowledged, as of this call or the one before."""
        acknowledged, (writes, positions) = self._producer.acknowledged(), self._undelivered
        if acknowledged >= writes:
            self._undelivered = self._producer.sent, dict(self.positions)
            self._delivered |= self.positions if acknowledged == self._producer.sent else positions
        return {key: min(self._delivered.setdefault(key, at), at) for key, at in self.positions.items()}

    def commit_soon(self) -> None:
        """Never waits."""
        self._producer.check_delay()
        succeeded = self._member.commit_result()
        if succeeded is None:
            return
        if not succeeded:
            self._committed = {}
        if not self._proposal and time.monotonic() >= self._due:
            self._due = time.monotonic() + COMMIT_SECONDS
            if (commits := self._commits()) != self._committed:
                self._proposal = _Proposal(commits, self._producer.sent)
        if self._proposal and self._producer.acknowledged() >= self._proposal.writes:
            self._committed, self._proposal = self._proposal.commits, None
            self._member.commit_soon(self._committed)

    def commit(self) -> bool:
        """Waits. False means that the partitions may have gone to another member."""
        self._producer.flush()
        commits, self._proposal = self._commits(), None
        if not (self._member.commit_result() and commits == self._committed):
            self._committed = {}
            if not self._member.commit(commits):
                return False
            self._committed = commits
        return True

    def forget(self, partition: int) -> None:
        self._proposal, self._committed = None, {}
        self.positions.pop(partition, None)
        self.metadata.pop(partition, None)
        self._delivered.pop(partition, None)
        self._undelivered[1].pop(partition, None)

    def _commits(self) -> dict[int, Commit]:
        return {key: Commit(offset, self.metadata.get(key, "")) for key, offset in self.positions.items()}
