"""The events that a command's argument names."""

from pathlib import Path

from stream_detector.cli.settings import Settings
from stream_detector.events.source import Source, open_source


def open_events(names: list[str], settings: Settings) -> Source:
    return open_source([Path(name) for name in names], settings)
