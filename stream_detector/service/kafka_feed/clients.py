"""The connections and topics that the service works with."""

from contextlib import ExitStack, closing

from stream_detector.errors import UserError
from stream_detector.settings.service import ServiceSettings
from stream_detector.transport.bulk_writer import BulkWriter
from stream_detector.transport.checkpoint_store import CheckpointStore
from stream_detector.transport.cluster import Cluster
from stream_detector.transport.member import Member
from stream_detector.transport.producer import Producer
from stream_detector.transport.range_reader import RangeReader
from stream_detector.transport.registry import Registry
from stream_detector.transport.retrying import WaitPolicy, give_up_after
from stream_detector.transport.topics import Topics


class Clients:
    def __init__(self, settings: ServiceSettings, on_wait: WaitPolicy, stack: ExitStack) -> None:
        """Everything opened is closed by `stack`."""
        outputs = [settings.alerts_topic, settings.dead_letter_topic]
        outputs += [settings.scores_topic] if settings.scores_topic else []
        checkpoints = settings.checkpoint_topic or f"{settings.group}-checkpoints"
        names = [settings.topic, *outputs, checkpoints]
        if len(set(names)) < len(names):
            raise UserError(
                "two of events, alerts, scores, dead letters and checkpoints share a topic; give each its own"
            )
        self._settings = settings
        cluster = Cluster(settings, on_wait)
        self.registry_url = settings.schema_registry or ""
        self.schemas = Registry(settings, on_wait) if settings.schema_registry else None
        self.schemas_without_retry = Registry(settings, give_up_after(0)) if self.schemas else None
        self.topics = stack.enter_context(closing(Topics(cluster)))
        self.topic = self.topics.existing(settings.topic)
        self.producer = stack.enter_context(closing(Producer(cluster)))
        for name in outputs:
            self.topics.ensure(name)
        reader = stack.enter_context(closing(RangeReader(cluster, checkpoints, skip_oversized=True)))
        self.checkpoints = CheckpointStore(self.topics, self.producer, reader, self.topic, settings.group)
        self.producer.prepare(*outputs, checkpoints)
        self.scores: BulkWriter | None = None
        if scores := settings.scores_topic:
            topic = self.topics.existing(scores)
            self.scores = BulkWriter(self.producer, topic, self.topics.max_bytes(scores))
        self.event_reader = RangeReader(cluster, settings.topic, skip_oversized=True)
        """Reads events outside the group, to sample them or to replay them after a checkpoint."""
        stack.callback(self.event_reader.close)
        self.member = stack.enter_context(closing(Member(cluster, settings.topic, settings.group, settings)))

    def topics_without_retry(self) -> Topics:
        """A new connection, for another thread. In an outage it raises at once, where the others wait."""
        return Topics(Cluster(self._settings, give_up_after(0)))
