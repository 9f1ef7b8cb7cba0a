"""A partition's state as bytes: one safetensors file, with the JSON as one of its tensors."""

import json

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from stream_detector.detection.incidents import Episode
from stream_detector.detection.threshold import ThresholdState
from stream_detector.features.entities import Entities
from stream_detector.stored import Stored

FORMAT = "1"
_JSON = "json"


class UnusableCheckpoint(Exception):  # noqa: N818
    pass


class Checkpoint(Stored):
    model: str
    entity: list[str]
    """The fields that name an entity, and the fingerprint of the key if they are redacted."""
    layout: str
    entities: Entities
    threshold: ThresholdState
    incidents: list[Episode]
    silence: Entities | None

    def to_bytes(self) -> bytes:
        text, tensors = self.split()
        tensors[_JSON] = np.frombuffer(text.encode(), np.uint8)
        return safetensors.numpy.save(tensors, {"format": FORMAT, "model": self.model})

    @classmethod
    def from_bytes(cls, data: bytes) -> "Checkpoint":
        model_of(data)
        try:
            tensors = safetensors.numpy.load(data)
            return cls.join(tensors[_JSON].tobytes(), tensors)
        except (SafetensorError, KeyError, ValueError):
            raise UnusableCheckpoint("the checkpoint is damaged") from None


def model_of(data: bytes) -> str:
    """The model version that made a checkpoint, read from its header alone."""
    try:
        header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])["__metadata__"]
        found, model = header["format"], str(header["model"])
    except (KeyError, TypeError, ValueError):
        raise UnusableCheckpoint("the checkpoint is damaged") from None
    if found != FORMAT:
        raise UnusableCheckpoint(f"the checkpoint has format {found}, and this release reads {FORMAT}")
    return model
