"""What `simulate` makes."""

from datetime import datetime
from typing import Literal

from pydantic import Field, PositiveInt

from stream_detector.settings.group import Group


class SimulationSettings(Group):
    events: PositiveInt | None = None
    """How many events to write. The default is 50,000, or no end with --rate."""
    anomalies: float = Field(0.0, ge=0, le=0.5)
    """The share of events that are labelled anomalies, such as 0.005."""
    entities: int | None = Field(None, ge=1, le=10_000_000)
    """How many cards or devices there are. The default is 500 cards or 20 devices."""
    start_time: datetime | Literal["now"] | None = None
    """The simulated clock's start, or `now`. By default seeds 0 and 1 without --rate are history, which
    ends where every other run starts."""
