"""The base of every group of settings."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Self, TypeAlias, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from stream_detector.errors import UserError

VARIABLE_PREFIX = "STREAM_DETECTOR_"

Item = TypeVar("Item")


def _split_at_commas(value: object) -> object:
    parts = value if isinstance(value, list | tuple) else [value]
    return [piece.strip() for part in parts for piece in str(part).split(",") if piece]


Listed: TypeAlias = Annotated[list[Item], BeforeValidator(_split_at_commas)]
"""A list that may also be written `a,b,c`. Not for field names, which may hold commas."""
Names: TypeAlias = Annotated[
    list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
]
"""One name or several."""


def duration_seconds(text: str) -> float | None:
    """Read a duration such as `90m` or `7d`."""
    found = re.fullmatch(r"(\d{1,9}(?:\.\d+)?)([smhdw])", text)
    return (
        float(found[1]) * {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}[found[2]] if found else None
    )


class Group(BaseModel):
    """Related settings. Each field is a flag, a TOML key and a variable, and its docstring is its help.

    A `SecretStr` has no flag, since other users of a machine can read a command line.
    """

    model_config = ConfigDict(
        extra="forbid", use_attribute_docstrings=True, hide_input_in_errors=True, defer_build=True
    )

    @classmethod
    def checked(cls, values: Mapping[str, Any]) -> Self:
        """Validate the values, and report the first problem as a `UserError`."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            problem = error.errors()[0]
        name = ".".join(part for part in problem["loc"] if isinstance(part, str))
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "missing":
            raise missing(name)
        raise UserError(f"setting {name}: {message}" if name else message)

    def given(self, group: type["Group"]) -> dict[str, Any]:
        """The settings of `group` that the user set, as keyword arguments. Defaults are left out."""
        return {name: getattr(self, name) for name in group.model_fields if name in self.model_fields_set}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def missing(name: str) -> UserError:
    return UserError(f"{flag(name)} is required; pass it, or set {VARIABLE_PREFIX}{name.upper()}")
