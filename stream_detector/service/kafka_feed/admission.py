"""Checks that an instance may join its group: its model must fit both the topic and the other instances.

Each commit describes the instance that made it, which is how a new instance learns of the others.
"""

import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from itertools import chain

from stream_detector.detection.checkpoint import UnusableCheckpoint, model_of
from stream_detector.errors import UserError
from stream_detector.events.decoding.raw_records import Records
from stream_detector.events.decoding.wire_format import Schemas
from stream_detector.events.input_check import InputCheck, UnreadableFormat, identifying_fields
from stream_detector.model.model import Model
from stream_detector.service import logs
from stream_detector.service.decoder_input import records_of
from stream_detector.service.kafka_feed.clients import Clients
from stream_detector.service.model_watcher import ModelWatcher
from stream_detector.service.stopping import Interrupted, Stop
from stream_detector.settings.service import ServiceSettings
from stream_detector.transport.checkpoint_store import Owner, pointers_of
from stream_detector.transport.member import Commit
from stream_detector.transport.retrying import UnavailableError

NAMED_VERSIONS = 8
"""How many of the folder's versions each commit names."""
SPARE_SECONDS = 3
"""Added to the session timeout, to give the broker time to remove a member that died."""
WATCH_SECONDS = 60
"""For how long after its first join an instance looks for another that started at the same moment."""
LATEST_RECORDS = 1000
FIRST_RECORDS = 100_000


def _new_input_check(model: Model, schemas: Schemas | None) -> InputCheck:
    return InputCheck(identifying_fields(model.schema, model.roles.entity), schemas)


class Admission:
    def __init__(self, clients: Clients, settings: ServiceSettings, models: ModelWatcher, stop: Stop) -> None:
        """Raises `UserError` before the group is joined, so that a refusal disturbs no running instance."""
        self._clients, self._settings, self._models, self._stop = clients, settings, models, stop
        self._started = round(time.time(), 3)
        self._watch_until: float | None = None
        self._commits, owners = self._wait_out_conflicts()
        # An owner with no versions is from release 0.1.0, whose commits do not say what was redacted.
        commits_tell = any(owner.versions and self._is_same_folder(owner) for owner in owners)
        if models.redaction_unknown and not commits_tell:
            raise models.redaction_unknown
        for owner in owners:
            models.keep_redacted(owner.redacted, owner.model)
        self._input_check = _new_input_check(models.current, clients.schemas)
        self._input_check.passed = any(
            owner.has_read_events and owner.registry == clients.registry_url and self._is_same_folder(owner)
            for owner in owners
        )
        if self._input_check.passed and all(owner.model != models.current.id for owner in owners):
            self.check_model(models.current)
        self._require_right_input()

    def owner(self) -> Owner:
        """What this instance's commits say about it."""
        return Owner(
            model=self._models.current.id,
            versions=self._models.known_versions[-NAMED_VERSIONS:],
            redacted=self._models.current.redacted_fields,
            alerts_topic=self._settings.alerts_topic,
            registry=self._clients.registry_url,
            has_read_events=self._input_check.passed,
            started=self._started,
        )

    def check_records(self, records: Records) -> None:
        """Check records as they arrive, since a topic may have been empty at the start."""
        self._input_check.search([records])
        if self._input_check.problem(more_may_come=True):
            self._require_right_input()

    def check_model(self, model: Model) -> None:
        """Refuse a new version that was trained on other events than the topic's."""
        problem = self._check_sample(model, self._latest_records()).problem(more_may_come=True)
        if problem and not isinstance(problem, UnreadableFormat):  # that would be no fault of the model
            raise problem

    def check_concurrent_start(self, owned: Collection[int]) -> None:
        """Catch a conflicting instance that started at the same moment. The owner of partition 0 stays."""
        self._watch_until = self._watch_until or time.monotonic() + WATCH_SECONDS
        if 0 in owned or self._settings.take_over or time.monotonic() > self._watch_until:
            return
        commits = self._clients.member.committed([0])
        pointer = pointers_of(commits).get(0)
        if commits.get(0) == self._commits.get(0) or not (pointer and pointer.owner):
            return
        if conflict := self._conflict(pointer.owner):
            raise conflict

    def _wait_out_conflicts(self) -> tuple[dict[int, Commit], list[Owner]]:
        """The group's commits and their owners, once no running instance conflicts with this one.

        It waits before it refuses, since those instances may be dead, stopping or about to switch models.
        """
        clients, settings = self._clients, self._settings
        deadline, waiting = time.monotonic() + settings.session_timeout + SPARE_SECONDS, False
        in_use = not settings.take_over
        while True:
            commits = clients.member.committed(range(clients.topic.partitions))
            owners = self._owners(commits)
            conflicts = [conflict for owner in owners if (conflict := self._conflict(owner))]
            if not (conflicts and in_use):
                return commits, owners
            in_use = clients.topics.group_reads(settings.group, settings.topic)
            if not in_use:
                continue  # the last one to leave may have committed meanwhile
            if time.monotonic() > deadline:
                raise conflicts[0]
            if not waiting:
                logs.info("waiting for instances with another model to leave", group=settings.group)
                waiting = True
            time.sleep(1)
            if self._stop.requested:
                raise Interrupted
            self._models.newer()

    def _conflict(self, owner: Owner) -> UserError | None:
        settings = self._settings
        if not self._is_same_folder(owner):
            difference = "from another model folder"
        elif owner.model != self._models.current.id and owner.alerts_topic != settings.alerts_topic:
            difference = f"and alerts to topic {owner.alerts_topic}"
        else:
            return None
        return UserError(
            f"group {settings.group} already scores topic {settings.topic} with model {owner.model}"
            f" {difference}, so each model would see only part of the events; give this one its own --group,"
            " or to replace the other, stop it first or pass --take-over"
        )

    def _is_same_folder(self, owner: Owner) -> bool:
        """Two folders count as the same if they share a version. That holds for copies and read-only ones."""
        return not {owner.model, *owner.versions}.isdisjoint(self._models.known_versions)

    def _owners(self, commits: Mapping[int, Commit]) -> list[Owner]:
        pointers = pointers_of(commits)
        owners = [pointer.owner for pointer in pointers.values() if pointer.owner]
        if owners or not pointers:
            return owners
        # The commits of release 0.1.0 name no owner, but their checkpoints name the model.
        partition = max(pointers, key=lambda partition: pointers[partition].time)
        try:
            version = model_of(self._clients.checkpoints.read(partition, pointers[partition]) or b"")
        except UnusableCheckpoint:
            return []
        redacted: list[str] = []
        with suppress(UserError):
            redacted = self._models.load(version).redacted_fields
        has_read = any(commit.offset for commit in commits.values())
        alerts_topic, registry = self._settings.alerts_topic, self._clients.registry_url
        return [Owner(version, [], redacted, alerts_topic, registry, has_read)]

    def _require_right_input(self) -> None:
        if self._input_check.passed:
            return
        records = chain(self._latest_records(), self._first_records())
        sample = self._check_sample(self._models.current, records)
        self._input_check.passed = sample.passed
        if problem := sample.problem(more_may_come=True) or self._input_check.problem(more_may_come=True):
            raise problem

    def _check_sample(self, model: Model, records: Iterator[Records]) -> InputCheck:
        """Does not wait for a registry that is down, since that would delay a new group's first commit."""
        check = _new_input_check(model, self._clients.schemas_without_retry)
        with suppress(UnavailableError):
            check.search(records)
        return check

    def _latest_records(self) -> Iterator[Records]:
        held = self._clients.topics.offset_ranges(self._clients.topic)
        latest = {partition: offsets[-LATEST_RECORDS:] for partition, offsets in held.items()}
        return map(records_of, self._clients.event_reader.read_remaining(latest))

    def _first_records(self) -> Iterator[Records]:
        """The records that this instance would score first, without those in `_latest_records`."""
        topic, topics = self._clients.topic, self._clients.topics
        starts = topics.starts(topic.name, range(topic.partitions), self._settings.beginning)
        starts |= {partition: commit.offset for partition, commit in self._commits.items()}
        for partition, held in topics.offset_ranges(topic).items():
            offsets = range(max(starts[partition], held.start), held.stop - LATEST_RECORDS)
            first = offsets[: FIRST_RECORDS // topic.partitions]
            yield from map(records_of, self._clients.event_reader.read_remaining({partition: first}))
