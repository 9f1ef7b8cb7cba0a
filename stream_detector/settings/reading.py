"""How to read files and records where they could mean two things."""

from stream_detector.settings.group import Group


class ReadingSettings(Group):
    pass
