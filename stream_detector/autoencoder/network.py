"""The autoencoder's forward pass, written once for numpy and torch."""

from collections.abc import Callable, Sequence
from functools import partial
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np

from stream_detector.arrays import Floats
from stream_detector.compiled import compiled
from stream_detector.settings.training import Activation
from stream_detector.stored import Stored, Tensor

Matrix: TypeAlias = Any
"""A numpy array or a torch tensor."""
Layers: TypeAlias = Sequence[tuple[Matrix, Matrix]]

_SELU_SCALE, _SELU_ALPHA = 1.0507009873554805, 1.6732632423543772
ACTIVATIONS: dict[Activation, Callable[[ModuleType, Matrix], Matrix]] = {
    "relu": lambda library, x: x.clip(min=0),
    "selu": lambda library, x: _SELU_SCALE * (x.clip(min=0) + _SELU_ALPHA * library.expm1(x.clip(max=0))),
    "tanh": lambda library, x: library.tanh(x),
}


def forward(layers: Layers, activate: Callable[[Matrix], Matrix], inputs: Matrix) -> tuple[Matrix, Matrix]:
    """The code and the reconstruction. Half the layers encode and half decode.

    The last layer of each half has no activation.
    """

    def apply(half: Layers, values: Matrix) -> Matrix:
        for depth, (weights, biases) in enumerate(half):
            values = (activate(values) if depth else values) @ weights
            values += biases
        return values

    code = apply(layers[: len(layers) // 2], inputs)
    return code, apply(layers[len(layers) // 2 :], code)


class Network(Stored):
    layers: list[tuple[Tensor, Tensor]]
    """Each layer's weights and biases."""
    activation: Activation

    @property
    def widths(self) -> list[int]:
        return [len(self.layers[0][0]), *(len(biases) for _, biases in self.layers)]

    def encode(self, inputs: Floats) -> Floats:
        return self._forward(inputs)[0]

    def reconstruct(self, inputs: Floats) -> Floats:
        return self._forward(inputs)[1]

    def _forward(self, inputs: Floats) -> tuple[Floats, Floats]:
        activate = _relu if self.activation == "relu" else partial(ACTIVATIONS[self.activation], np)
        return forward(self.layers, activate, inputs)


@compiled
def _relu(values: Floats) -> Floats:
    """ReLU in place. With numpy, it takes as long as the layer's matrix product."""
    flat = values.reshape(-1)
    for at in range(len(flat)):
        flat[at] = (flat[at] + abs(flat[at])) * np.float32(0.5)  # `max` compiles to a slow masked store
    return values
