"""One model of all settings, gathered from flags, then variables, then the TOML file."""

import difflib
import json
import os
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin

from pydantic import BaseModel, SecretStr
from pydantic.fields import FieldInfo

from stream_detector.errors import UserError
from stream_detector.settings import commands, detection, kafka, reading, service, simulation, training
from stream_detector.settings.options import checked

PREFIX = "STREAM_DETECTOR_"
CONFIG_VARIABLE = f"{PREFIX}CONFIG"

Value = TypeVar("Value")


class Settings(
    commands.ModelSettings,
    commands.ModelVersionSettings,
    training.RoleSettings,
    training.NetworkSettings,
    training.RetrainingSettings,
    training.SeedSettings,
    detection.DetectionSettings,
    reading.ReadingSettings,
    kafka.ConnectionSettings,
    kafka.RangeSettings,
    service.ServiceSettings,
    kafka.ReplaySettings,
    kafka.RekeySettings,
    kafka.FollowSettings,
    simulation.SimulationSettings,
    commands.PaceSettings,
    commands.OutputSettings,
    commands.EvaluationSettings,
    commands.VersionSettings,
    commands.ClusterSettings,
    commands.ReportSettings,
    commands.RecommendationSettings,
    commands.LogSettings,
):
    def given(self, group: type[BaseModel]) -> dict[str, Any]:
        """The settings of one group that the user set, as keyword arguments."""
        return {name: getattr(self, name) for name in group.model_fields if name in self.model_fields_set}


def named_fields(groups: Iterable[type[BaseModel]]) -> dict[str, FieldInfo]:
    return {field.alias or name: field for group in groups for name, field in group.model_fields.items()}


def is_secret(field: FieldInfo) -> bool:
    return SecretStr in get_args(field.annotation)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def required(value: Value | None, name: str) -> Value:
    """A setting that has no default, and that this command cannot do without."""
    if not value:
        raise UserError(f"{flag(name)} is required; pass it, or set {PREFIX}{name.upper()}")
    return value


def gather(flags: Mapping[str, Any], config: Path | None) -> Settings:
    config = config or (Path(os.environ[CONFIG_VARIABLE]) if os.environ.get(CONFIG_VARIABLE) else None)
    values = {**(_from_file(config) if config else {}), **_from_variables(), **flags}
    return checked(Settings, values)


def _from_file(path: Path) -> dict[str, Any]:
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise UserError(f"{path} is not valid TOML: {error}") from None
    return dict(_setting(key.replace("-", "_"), value, f"{key} in {path}") for key, value in table.items())


def _from_variables() -> dict[str, Any]:
    return dict(
        _setting(variable.removeprefix(PREFIX).lower(), text, variable)
        for variable, text in os.environ.items()
        if variable.startswith(PREFIX) and variable != CONFIG_VARIABLE and text
    )


def _setting(name: str, value: Any, where: str) -> tuple[str, Any]:
    """Check a name, and read the forms that only files and variables have."""
    fields = named_fields([Settings])
    if (secret := name.removesuffix("_file")) != name and secret in fields and is_secret(fields[secret]):
        return secret, Path(value).read_text("utf-8").rstrip("\r\n")
    if name not in fields:
        nearest = difflib.get_close_matches(name, fields, n=1)
        cure = f"did you mean {nearest[0]}?" if nearest else "docs/settings.md lists them all"
        raise UserError(f"unknown setting {where}; {cure}")
    if isinstance(value, str) and get_origin(fields[name].annotation) in (list, dict):
        try:
            return name, json.loads(value) if value.startswith(("[", "{")) else [value]
        except ValueError:
            raise UserError(f'{where} is not valid JSON; write a list as ["a", "b"]') from None
    return name, value
