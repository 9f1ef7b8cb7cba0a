"""What the service reads, writes and serves."""

from stream_detector.settings.group import Group


class ServiceSettings(Group):
    pass
