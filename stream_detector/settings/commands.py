"""Settings that belong to the commands themselves."""

from pathlib import Path
from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt

from stream_detector.settings.group import Group


class LogSettings(Group):
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """The least severe messages to log."""


class ModelSettings(Group):
    model: Path | None = None
    """The model folder."""


class ModelVersionSettings(Group):
    version: str | None = None
    """Use this version of the model, such as a candidate, in place of the current one."""


class OutputSettings(Group):
    output: Path | None = None
    """The file to write. For a table, its extension picks CSV, JSON Lines or Parquet."""


class EvaluationSettings(Group):
    as_json: bool = Field(False, alias="json")
    """Print the results as JSON."""


class VersionSettings(Group):
    roll_back: bool = False
    """Return to the version that was current before this one."""
    use: str | None = None
    """Make this version current, as to promote a candidate."""
    replace: bool = False
    """Allow a version that redacts less than the current one."""


class ClusterSettings(Group):
    clusters: PositiveInt | None = None
    """Group the codes into this many clusters."""


class ReportSettings(Group):
    color_by: str | None = None
    """Colour the map by this field instead of by cluster."""


class RecommendationSettings(Group):
    for_entities: list[str] = Field([], alias="for")
    """An entity to recommend for. Repeat it for more; the default is all."""
    top: PositiveInt = 10
    """How many items to list for each entity."""


class PaceSettings(Group):
    rate: PositiveFloat | None = None
    """Events per second. The default is as fast as possible."""
