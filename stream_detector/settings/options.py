"""The keyword arguments of the Python API, which are the settings of the matching command."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import ValidationError

from stream_detector.errors import UserError
from stream_detector.settings.detection import AlertRateSettings, DetectionSettings, RedactionSettings
from stream_detector.settings.group import Group
from stream_detector.settings.reading import ReadingSettings
from stream_detector.settings.training import NetworkSettings, RetrainingSettings, Roles, SeedSettings

Checked = TypeVar("Checked", bound=Group)


class TrainingOptions(
    Roles,
    NetworkSettings,
    RetrainingSettings,
    SeedSettings,
    AlertRateSettings,
    RedactionSettings,
    ReadingSettings,
):
    pass


class ScoringOptions(DetectionSettings, ReadingSettings):
    pass


def checked(group: type[Checked], values: Mapping[str, Any]) -> Checked:
    try:
        return group.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(part for part in problem["loc"] if isinstance(part, str))
        message = problem["msg"].removeprefix("Value error, ")
        raise UserError(f"setting {where}: {message}" if where else message) from None
