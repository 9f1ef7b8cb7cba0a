"""Gather a command's settings. Flags win over environment variables, and those over the TOML file."""

import difflib
import inspect
import json
import os
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import SecretStr
from pydantic.fields import FieldInfo

from stream_detector.errors import UserError
from stream_detector.settings.commands import COMMANDS, Command
from stream_detector.settings.group import VARIABLE_PREFIX

CONFIG_VARIABLE = f"{VARIABLE_PREFIX}CONFIG"


def fields_of(*commands: type[Command]) -> dict[str, FieldInfo]:
    """By the names that users write. The order is that of `--help`: a class's own, then each base's."""
    return {
        field.alias or name: field
        for command in commands
        for group in command.__mro__
        for name in inspect.get_annotations(group)
        if (field := command.model_fields.get(name))
    }


def is_secret(field: FieldInfo) -> bool:
    return SecretStr in get_args(field.annotation)


def gather(command: type[Command], flags: Mapping[str, Any], config: Path | str | None = None) -> Command:
    """A setting of another command is ignored, so that one file can serve them all."""
    known, own, values = fields_of(*COMMANDS.values()), fields_of(command), {}
    secret_files = {f"{name}_file": name for name, field in known.items() if is_secret(field)}
    for name, value, origin in _file_and_variables(config or os.environ.get(CONFIG_VARIABLE)):
        if name in own:
            takes_json = isinstance(value, str) and get_origin(own[name].annotation) in (list, dict)
            values[name] = _from_json(value, origin) if takes_json else value
        elif secret_files.get(name) in own:
            values[secret_files[name]] = Path(value).read_text("utf-8").rstrip("\r\n")
        elif name not in known and name not in secret_files:
            nearest = difflib.get_close_matches(name, known, n=1)
            cure = f"did you mean {nearest[0]}?" if nearest else "docs/settings.md lists them all"
            raise UserError(f"unknown setting {origin}; {cure}")
    return command.checked({**values, **flags})


def _file_and_variables(config: Path | str | None) -> Iterator[tuple[str, Any, str]]:
    """Each setting's name, its value and where it was found. Variables come last, so that they win."""
    try:
        table = tomllib.loads(Path(config).read_text("utf-8-sig")) if config else {}
    except ValueError as error:
        raise UserError(f"{config} is not valid TOML: {error}") from None
    for key, value in table.items():
        yield key.replace("-", "_"), value, f"{key} in {config}"
    for variable, text in os.environ.items():
        if variable.startswith(VARIABLE_PREFIX) and variable != CONFIG_VARIABLE and text:
            yield variable.removeprefix(VARIABLE_PREFIX).lower(), text, variable


def _from_json(text: str, origin: str) -> Any:
    """Text that does not start like a list or an object is a list of one item."""
    try:
        return json.loads(text) if text.startswith(("[", "{")) else [text]
    except ValueError:
        raise UserError(f'{origin} is not valid JSON; write a list as ["a", "b"]') from None
