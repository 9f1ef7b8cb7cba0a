"""A reader that shares its topic with a consumer group.

There is no rebalance listener: the caller checks `must_join` between polls, and calls `join` itself.
So partitions change hands only on the caller's thread, where it is safe to commit and to restore state.
"""

import threading
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from kafka import OffsetAndMetadata, errors
from kafka.coordinator.assignors.sticky.sticky_assignor import StickyPartitionAssignor

from stream_detector.errors import UserError
from stream_detector.settings.kafka import GroupSettings
from stream_detector.transport.cluster import Cluster
from stream_detector.transport.reader import POLL_SECONDS, Reader
from stream_detector.transport.retrying import UnavailableError

_MEMBERSHIP_LOST = (errors.CommitFailedError, errors.RebalanceInProgressError)


class Commit(NamedTuple):
    offset: int
    metadata: str = ""


class Member(Reader):
    def __init__(self, cluster: Cluster, topic: str, group: str, settings: GroupSettings) -> None:
        session_ms = round(settings.session_timeout * 1000)
        super().__init__(
            cluster,
            topic,
            group_id=group,
            session_timeout_ms=session_ms,
            heartbeat_interval_ms=min(session_ms // 4, 1000),
            partition_assignment_strategy=[StickyPartitionAssignor],
        )
        self._consumer.subscribe([topic])
        self.group = group
        self._coordinator = self._consumer._coordinator
        self._committing: Any = None
        self.on_commit_failure: Callable[[], None] = lambda: None

    def must_join(self) -> bool:
        self.keep_alive()
        return bool(self._coordinator.need_rejoin())

    def keep_alive(self) -> None:
        """Call this during long work. The background heartbeats stop five minutes after the last call."""
        self._coordinator.heartbeat.poll()

    def join(self) -> list[int]:
        """The partitions now owned. Each one needs a `seek` before the next poll."""
        self._await_leaders(refresh=bool(self._consumer.assignment()))
        self._committing = None
        self._cluster.call(f"join group {self.group}", self._try_to_join)
        return sorted(key.partition for key in self._consumer.assignment())

    def committed(self, partitions: Iterable[int]) -> dict[int, Commit]:
        keys = [self._key(partition) for partition in partitions]
        found = self._cluster.call(
            f"read the offsets of group {self.group}",
            lambda: self._coordinator.fetch_committed_offsets(keys, timeout_ms=1000),
        )
        return {key.partition: Commit(entry.offset, entry.metadata or "") for key, entry in found.items()}

    def commit(self, commits: Mapping[int, Commit]) -> bool:
        """Wait for the answer. False means that the group has moved on, and this member must join again."""

        def attempt() -> bool:
            try:
                if max(commits, default=-1) >= self.partition_count():
                    raise errors.CommitFailedError()  # the topic was deleted, which no retry will undo
                self._consumer.commit(self._offsets(commits), timeout_ms=2000)
            except _MEMBERSHIP_LOST:
                self.on_commit_failure()
                self._coordinator.request_rejoin()
                return False
            return True

        return self._cluster.call(f"commit offsets for group {self.group}", attempt)

    def commit_async(self, commits: Mapping[int, Commit]) -> None:
        """Start a commit without waiting. Commits share one connection, so they arrive in order."""
        send = self._coordinator._send_offset_commit_request
        self._committing = self._consumer._manager.call_soon(send, self._offsets(commits))

    def commit_result(self) -> bool | None:
        """Whether the last `commit_async` succeeded, or None while it is under way."""
        if self._committing and not self._committing.is_done:
            return None
        future, self._committing = self._committing, None
        if not future or future.succeeded():
            return True
        self.on_commit_failure()
        if future.retriable() or isinstance(future.exception, _MEMBERSHIP_LOST):
            return False
        raise self._cluster.explain(future.exception, f"commit offsets for group {self.group}")

    def _in_contact(self, partitions: Iterable[int]) -> bool:
        return self._coordinator.coordinator_id is not None and super()._in_contact(partitions)

    def _try_to_join(self) -> None:
        """Run one join to its end. kafka-python's `poll` discards a join that completes between two calls."""
        done, started = threading.Event(), time.monotonic()
        joining = self._consumer._manager.call_soon(self._coordinator.ensure_active_group_async)
        joining.add_both(lambda _: done.set())
        while not done.wait(POLL_SECONDS):
            problem = self._cluster.unavailable(f"no coordinator for group {self.group}")
            if self._coordinator.coordinator_id is not None:
                cure = "a member that died is waited for until its --session-timeout"
                problem = UnavailableError("rebalancing", f"group {self.group} is rebalancing; {cure}")
            self._cluster.on_wait(problem, time.monotonic() - started)
        if isinstance(joining.exception, errors.InvalidSessionTimeoutError):
            raise UserError("the brokers refuse this --session-timeout; they usually allow 6 to 1800")
        if isinstance(joining.exception, errors.InconsistentGroupProtocolError):
            raise UserError(f"group {self.group} is in use by another application; choose another --group")
        if joining.exception:
            raise joining.exception

    def _offsets(self, commits: Mapping[int, Commit]) -> dict[Any, Any]:
        return {self._key(partition): OffsetAndMetadata(*commit, -1) for partition, commit in commits.items()}
