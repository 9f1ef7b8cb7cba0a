"""Two reconstructions of each event, and the errors that they leave."""

from functools import cached_property

import numpy as np

from stream_detector.arrays import Floats
from stream_detector.autoencoder.codebook import Codebook
from stream_detector.autoencoder.network import Network
from stream_detector.compiled import compiled
from stream_detector.stored import Stored, Tensor

_ROWS_IN_CACHE = 1024
"""Rows are processed this many at a time, so that the layers' outputs stay in the CPU's cache."""
_LEAST_DIFFERENCE = 0.01
"""Keeps some blame on the inputs of an event that equals a prototype."""
_ERROR_FLOOR = 0.01
"""Added to each mean squared error, so that one lucky reconstruction cannot cancel the other."""


class Autoencoder(Stored):
    """A denoising network, and a codebook whose nearest prototype is a second reconstruction.

    The network learns how fields depend on each other, but also reproduces values between and beyond those of
    history. The codebook catches those, but is coarse. Each one's residuals are whitened, so that an error
    counts for more in a direction in which history's residuals were small.
    """

    network: Network
    prototypes: Tensor
    whiteners: tuple[Tensor, Tensor]
    """The whitening matrices for the network's residuals and for the codebook's."""

    @cached_property
    def codebook(self) -> Codebook:
        return Codebook(self.prototypes)

    def residuals(self, inputs: Floats) -> tuple[Floats, Floats]:
        return inputs - self.network.reconstruct(inputs), inputs - self.codebook.nearest(inputs)

    def errors(self, inputs: Floats) -> tuple[Floats, Floats, Floats]:
        """Each row's overall error, its worst column's error, and the squared error of every column.

        The overall error is the geometric mean of the two residuals' root mean squares. A column's squared
        error is the sum of its two squared residuals.
        """
        overall, worst = np.empty((2, len(inputs)), np.float32)
        squared_errors = np.empty_like(inputs)
        for start in range(0, len(inputs), _ROWS_IN_CACHE):
            part = slice(start, start + _ROWS_IN_CACHE)
            first, second = map(np.matmul, self.residuals(inputs[part]), self.whiteners)
            _fill_errors(first, second, overall[part], worst[part], squared_errors[part])
        return overall, worst, squared_errors

    def blame(self, inputs: Floats, squared_errors: Floats) -> Floats:
        """Each column's error, multiplied by its distance from the nearest prototype.

        The error alone would blame the wrong columns, as an extreme value spoils their reconstruction too.
        """
        blame: Floats = np.sqrt(squared_errors) * (
            abs(inputs - self.codebook.robust_nearest(inputs)) + _LEAST_DIFFERENCE
        )
        return blame


@compiled
def _fill_errors(
    first: Floats, second: Floats, overall: Floats, worst: Floats, squared_errors: Floats
) -> None:
    width = first.shape[1]
    for row in range(len(overall)):
        first_sum = second_sum = largest = np.float32(0)
        for column in range(width):
            first_square, second_square = first[row, column] ** 2, second[row, column] ** 2
            first_sum += first_square
            second_sum += second_square
            squared_errors[row, column] = first_square + second_square
            largest = max(largest, squared_errors[row, column])
        overall[row] = np.sqrt(
            np.sqrt((first_sum / width + _ERROR_FLOOR) * (second_sum / width + _ERROR_FLOOR))
        )
        worst[row] = np.sqrt(largest)
