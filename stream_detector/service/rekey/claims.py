"""Refusing a `rekey` that would mix a second kind of key into a topic.

The group's commits say which fields it keys by. That needs no right to read the copy, and holds while the
copy is still empty. Where the copy may be read, its records are checked too, since another group, or a
release whose commits name no fields, may have written them.
"""

import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress

import msgspec

from stream_detector.errors import UserError
from stream_detector.events.decoding.raw_records import Records
from stream_detector.packed import Packed
from stream_detector.service.decoder_input import records_of
from stream_detector.service.stopping import Stop
from stream_detector.transport.cluster import Cluster, NotAuthorizedError
from stream_detector.transport.member import Member
from stream_detector.transport.range_reader import RangeReader
from stream_detector.transport.retrying import RETRY_SECONDS
from stream_detector.transport.topics import Topic, Topics

SAMPLE_RECORDS = 100
"""How many of the latest records are checked in each partition of the copy."""


class Claim(msgspec.Struct, frozen=True):
    """Which fields the group keys by. Each commit's metadata is one of these, as JSON."""

    partitions: int
    """How many partitions the source had."""
    entity: list[str] | None = None
    found: bool = False
    """Whether any event had these fields. Until one has, they may be misspelt."""

    def text(self) -> str:
        return msgspec.json.encode(self).decode()

    @classmethod
    def parse(cls, text: str) -> "Claim | None":
        if text.isdecimal():  # as 0.1.0 wrote it
            return cls(int(text))
        try:
            return msgspec.json.decode(text, type=cls)
        except ValueError:
            return None


class ClaimCheck:
    """Only the claim on partition 0 counts, so of two instances that start together, one is refused."""

    def __init__(self, topics: Topics, member: Member, target: Topic, entity: Sequence[str]) -> None:
        self._topics, self._member, self._target, self._entity = topics, member, target, list(entity)
        self._abandoned: list[str] | None = None

    def before_joining(self) -> None:
        """Refuse if the group claims other fields, and either still runs or has copied records."""
        claim = self._claim()
        if not claim or claim.entity in (None, self._entity):
            return
        copied = claim.found and any(self._topics.offset_ranges(self._target).values())
        if copied or self._topics.group_reads(self._member.group, self._member.topic):
            raise self._refusal(claim)
        self._abandoned = claim.entity

    def after_joining(self, owned: Sequence[int], stop: Stop) -> bool:
        """Waits for the owner of partition 0 to commit. False if a rebalance or a stop came first."""
        while True:
            claim = self._claim()
            if claim and not (self._abandoned and claim.entity == self._abandoned):
                if claim.entity not in (None, self._entity):
                    raise self._refusal(claim)
                self._abandoned = None
                return True
            if 0 in owned:
                return True
            if stop.requested or self._member.must_join():
                return False
            time.sleep(RETRY_SECONDS)

    def _claim(self) -> Claim | None:
        commit = self._member.committed([0]).get(0)
        if not commit:
            return None
        # An operator's reset of the offsets leaves no metadata, and so claims no fields.
        return Claim.parse(commit.metadata) or Claim(self._member.partition_count())

    def _refusal(self, claim: Claim) -> UserError:
        return _mixed_keys(self._target, f"keyed by {' and '.join(claim.entity or ())}")


def refuse_other_keys(
    cluster: Cluster, topics: Topics, target: Topic, keys_of: Callable[[Records], Packed]
) -> None:
    """Compare the keys of the copy's latest records with those that `keys_of` would give them."""
    held = topics.offset_ranges(target)
    if not any(held.values()):
        return
    with (
        suppress(NotAuthorizedError),
        closing(RangeReader(cluster, target.name, skip_oversized=True)) as reader,
    ):
        latest = {partition: offsets[-SAMPLE_RECORDS:] for partition, offsets in held.items()}
        for records in map(records_of, reader.read_remaining(latest)):
            keys = keys_of(records)
            pairs = [(keys[row], records.keys[row]) for row in range(len(records))]
            agreeing = [ours == theirs for ours, theirs in pairs if ours and theirs]
            if sum(agreeing) < len(agreeing) / 2:
                raise _mixed_keys(target, "keyed by other fields")


def _mixed_keys(target: Topic, keyed: str) -> UserError:
    return UserError(f"topic {target.name} is already {keyed}; give this copy a topic of its own with --to")
