"""What the service reads, writes and serves."""

from pydantic import Field, PositiveFloat

from stream_detector.settings.group import Names
from stream_detector.settings.kafka import (
    ConnectionSettings,
    GroupSettings,
    RegistrySettings,
    StartSettings,
    TopicName,
)


class AlertStreamSettings(StartSettings):
    """The settings that the commands `run` and `alerts` share."""

    alerts_topic: TopicName = "alerts"
    """The topic of alerts."""
    input: str | None = None
    """Read this file, or JSON lines on stdin with `-`, in place of Kafka."""


class ServiceSettings(GroupSettings, AlertStreamSettings, ConnectionSettings, RegistrySettings):
    dead_letter_topic: TopicName = "dead-letters"
    """The topic for records that cannot be scored."""
    scores_topic: TopicName | None = None
    """A topic for every event's score, threshold and top field, flagged or not."""
    take_over: bool = False
    """Join the group even if its running instances use another model folder, in order to replace them."""
    unredact: Names = []
    """A field that the group's model redacts, and that the next one may show. Repeat it for more."""
    checkpoint_topic: TopicName | None = None
    """The compacted topic that holds state. The default is `GROUP-checkpoints`."""
    checkpoint_interval: PositiveFloat = 60
    """The fewest seconds between a partition's checkpoints. With large state, it is one for each megabyte."""
    metrics_host: str = "127.0.0.1"
    """The address that serves /metrics, /healthz and /readyz. In a container, use `0.0.0.0`."""
    metrics_port: int = Field(9464, ge=0, le=65535)
    """Their port. 0 picks a free one, which is logged."""
    name_entities: bool = False
    """Name every kind of entity in the metrics' table of worst incidents, not only sensors."""
