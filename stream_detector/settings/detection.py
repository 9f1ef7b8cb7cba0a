"""What is flagged, and what an alert may show."""

import math
from typing import Literal

from pydantic import Field, NonNegativeFloat, PositiveInt, SecretStr, field_validator

from stream_detector.errors import UserError
from stream_detector.settings.group import Group, Names, duration_seconds

DEFAULT_ALERT_RATE = 0.001


class AlertRateSettings(Group):
    alert_rate: float | None = Field(None, ge=1e-7, le=0.2)
    """The share of normal events that may be flagged. Training defaults to 0.001, the rest to the model's."""


class RedactionSettings(Group):
    redact: Names = []
    """A field to replace with a keyed hash wherever it is stored or shown. Repeat it for more."""
    redact_key: SecretStr | None = None
    """The key of that hash."""


class Rule(Group):
    """The deviations of one field that are worth an alert."""

    direction: Literal["above", "below", "both"] = "both"
    min_deviation: NonNegativeFloat = 0.0


class DetectionSettings(AlertRateSettings, RedactionSettings):
    rules: dict[str, Rule] = {}
    """Per field, a `direction` (`above` or `below`) and a `min_deviation` in the field's own units."""
    max_entities: PositiveInt = 2_000_000
    """The most entities remembered, shared equally by a topic's partitions. The least active go first."""
    accept_after: str | None = None
    """How long a sensor's steady new level must last to become normal, such as `6h`, or `never`. The default
    is `1d`. Where events have no time, it is a count of readings, 1000 by default."""

    @field_validator("accept_after", mode="before")
    @classmethod
    def _duration_or_count(cls, value: object) -> str | None:
        text = str(value)
        if value is None or text == "never" or duration_seconds(text) or (text.isdecimal() and int(text)):
            return None if value is None else text
        raise ValueError("expected a duration such as 30m, 6h or 1d, a count of readings, or `never`")

    def acceptance_delay(self, timed: bool) -> float:
        """In seconds, or in readings for a model with no time."""
        text = self.accept_after or ("1d" if timed else "1000")
        if text == "never":
            return math.inf
        if timed == text.isdecimal():
            cure = "a duration such as 6h" if timed else "a count of readings such as 500"
            raise UserError(
                f"--accept-after is {text}, but the model has {'a' if timed else 'no'} time; give {cure}"
            )
        return duration_seconds(text) or float(text)
