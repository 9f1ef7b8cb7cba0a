"""What `simulate` makes."""

from stream_detector.settings.group import Group


class SimulationSettings(Group):
    pass
