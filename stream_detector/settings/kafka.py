"""How to reach Kafka."""

from stream_detector.settings.group import Group, Listed


class ConnectionSettings(Group):
    brokers: Listed[str] = []
    """Kafka's bootstrap servers, as `host:port,host:port`."""


class RangeSettings(Group):
    """The part of a topic that is read in place of a file."""


class ReplaySettings(Group):
    pass


class RekeySettings(Group):
    pass


class FollowSettings(Group):
    pass
