"""What is flagged, and what an alert may show."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, PositiveInt, SecretStr

from stream_detector.settings.group import Group, Names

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
