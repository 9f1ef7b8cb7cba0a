"""How to read a CSV file where it could mean two things."""

import codecs
from typing import Literal, TypeAlias

from pydantic import field_validator

from stream_detector.settings.group import Group

DateOrder: TypeAlias = Literal["day-first", "month-first"]


class ReadingSettings(Group):
    separator: str | None = None
    """The character between a CSV file's columns, or `tab`. The default is what the file shows."""
    decimal: Literal["point", "comma"] | None = None
    """`point` or `comma`: the decimal mark of a CSV column whose numbers do not show it, such as 1,234."""
    date_order: DateOrder | None = None
    """`day-first` or `month-first`: for dates such as 01/02/2024. A model keeps it for events."""
    encoding: str = "utf-8"
    """A CSV file's encoding, such as `cp1252` or `utf-16`."""

    @field_validator("separator")
    @classmethod
    def _one_character(cls, separator: str | None) -> str | None:
        separator = "\t" if separator in ("tab", "\\t") else separator
        if separator is not None and (len(separator.encode()) != 1 or separator in '"\r\n'):
            raise ValueError("use one ASCII character, or `tab`")
        return separator

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            "".encode(name)
            return codecs.lookup(name).name
        except LookupError:
            raise ValueError("no such encoding; use a name such as cp1252 or utf-16") from None
