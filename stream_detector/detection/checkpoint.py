"""A partition's state as bytes: one safetensors file, with the JSON as one of its tensors."""

import json

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from stream_detector.detection.incidents import Episode
from stream_detector.detection.threshold import ThresholdState
from stream_detector.features.entities import Entities
from stream_detector.model.format_1 import upgrade_checkpoint
from stream_detector.model.model import Model
from stream_detector.settings.training import Kind
from stream_detector.stored import Stored

FORMAT = "2"
_READABLE = ("1", FORMAT)
_JSON = "json"


class UnusableCheckpoint(Exception):  # noqa: N818
    pass


class Checkpoint(Stored):
    model: str
    """The id of the model version that was in use."""
    entity: list[str]
    """The entity fields, then any redacted fields and the key's fingerprint. Entity hashes depend on them."""
    kind: Kind
    entities: Entities
    threshold: ThresholdState
    incidents: list[Episode]
    silence: Entities | None

    def to_bytes(self) -> bytes:
        text, tensors = self.split()
        tensors[_JSON] = np.frombuffer(text.encode(), np.uint8)
        return safetensors.numpy.save(tensors, {"format": FORMAT, "model": self.model})

    @classmethod
    def from_bytes(cls, data: bytes, model: Model) -> "Checkpoint":
        """`model` is the one that will use the state. It is needed to upgrade an earlier format."""
        found, _ = _header(data)
        try:
            tensors = safetensors.numpy.load(data)
            text = tensors[_JSON].tobytes()
            if found == FORMAT:
                return cls.join(text, tensors)
            return cls.model_validate(upgrade_checkpoint(text, tensors, model), context=tensors)
        except (SafetensorError, KeyError, ValueError):
            raise UnusableCheckpoint("the checkpoint is damaged") from None


def model_of(data: bytes) -> str:
    """The model version that made a checkpoint, read from its header alone."""
    return _header(data)[1]


def _header(data: bytes) -> tuple[str, str]:
    """The format and the model version. A safetensors file starts with its header's length in 8 bytes."""
    try:
        header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])["__metadata__"]
        found, model = header["format"], str(header["model"])
    except (KeyError, TypeError, ValueError):
        raise UnusableCheckpoint("the checkpoint is damaged") from None
    if found not in _READABLE:
        raise UnusableCheckpoint(f"the checkpoint has format {found}, and this release reads {FORMAT}")
    return found, model
