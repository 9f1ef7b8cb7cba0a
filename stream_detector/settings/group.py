"""The base of every group of settings."""

from typing import Annotated, TypeAlias, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict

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


class Group(BaseModel):
    """Related settings. Each field is a flag, a TOML key and a variable, and its docstring is its help.

    A `SecretStr` has no flag, since other users of a machine can read a command line.
    """

    model_config = ConfigDict(
        extra="forbid", use_attribute_docstrings=True, hide_input_in_errors=True, defer_build=True
    )
