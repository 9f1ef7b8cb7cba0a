"""The base of every group of settings."""

from pydantic import BaseModel, ConfigDict


class Group(BaseModel):
    """Related settings. Each field is a flag, a TOML key and a variable, and its docstring is its help.

    A secret has no flag, since other users of a machine can read a command line.
    """

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True, hide_input_in_errors=True)
