"""Values that are stored as JSON plus safetensors: models and checkpoints."""

from typing import Annotated, Any, Self, TypeAlias

import numpy as np
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator, SerializationInfo, ValidationInfo

from stream_detector.arrays import Array, Tensors


def _look_up(value: Any, info: ValidationInfo) -> Array:
    if isinstance(value, np.ndarray):
        return np.ascontiguousarray(value)
    tensors: Tensors = info.context or {}
    if value not in tensors:
        raise ValueError("names a tensor that is absent")
    return tensors[value]


def _set_aside(array: Array, info: SerializationInfo) -> str:
    assert info.context is not None, "serialise with Stored.split"
    # An array keeps one name, since pydantic may serialise a member of a union twice.
    known = (name for name, other in info.context.items() if other is array)
    name = next(known, f"tensor-{len(info.context)}")
    info.context[name] = array
    return str(name)


Tensor: TypeAlias = Annotated[Array, PlainValidator(_look_up), PlainSerializer(_set_aside)]
"""An array field. The JSON holds its name, and the safetensors its values."""


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", ser_json_inf_nan="strings", defer_build=True)

    def split(self) -> tuple[str, Tensors]:
        tensors: Tensors = {}
        return self.model_dump_json(context=tensors), tensors

    @classmethod
    def join(cls, text: str | bytes, tensors: Tensors) -> Self:
        return cls.model_validate_json(text, context=tensors)
