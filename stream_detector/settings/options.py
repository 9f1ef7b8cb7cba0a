"""The keyword arguments of the Python API, which are the settings of the matching command."""

from pydantic import Field, PositiveInt

from stream_detector.settings.detection import AlertRateSettings, DetectionSettings, RedactionSettings
from stream_detector.settings.group import Group
from stream_detector.settings.reading import ReadingSettings
from stream_detector.settings.training import (
    NetworkSettings,
    RetrainingSettings,
    Roles,
    RoleSettings,
    SeedSettings,
)


class TrainingSettings(
    RoleSettings,
    AlertRateSettings,
    NetworkSettings,
    SeedSettings,
    RetrainingSettings,
    RedactionSettings,
    ReadingSettings,
):
    """What the user gives to `train`, which inherits the rest from the folder's model."""


class TrainingOptions(TrainingSettings, Roles):
    """The given and inherited settings together, so their roles must be complete."""


class ScoringOptions(DetectionSettings, ReadingSettings):
    version: str | None = None
    """Use this version of the model, such as a candidate, in place of the current one."""


class EncodingOptions(SeedSettings, RedactionSettings, ReadingSettings):
    clusters: PositiveInt | None = None
    """Group the codes into this many clusters."""


class ReportOptions(ScoringOptions, EncodingOptions):
    color_by: str | None = None
    """Colour the map by this field instead of by cluster."""


class RecommendationSettings(Group):
    for_entities: list[str] = Field([], alias="for")
    """An entity to recommend for. Repeat it for more; the default is all."""
    top: PositiveInt = 10
    """How many items to list for each entity."""
