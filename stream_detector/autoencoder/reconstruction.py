"""Two reconstructions of each event, and the errors that they leave."""

from functools import cached_property

import numpy as np

from stream_detector.arrays import Floats
from stream_detector.autoencoder.codebook import Codebook
from stream_detector.autoencoder.network import Network
from stream_detector.compiled import compiled
from stream_detector.stored import Stored, Tensor

_ROWS_IN_CACHE = 1024
_LEAST_DIFFERENCE = 0.01
_FLOOR = 0.01
"""Added to each mean squared error, so that one lucky reconstruction cannot cancel the other."""


class Autoencoder(Stored):
    """A denoising network, and a codebook whose nearest prototype is a second reconstruction.

    The network knows how fields depend on each other, but passes on values between and beyond those of
    history. The codebook catches those, but is coarse. Each one's residuals are whitened, so that an error
    counts for more in a direction where history left little.
    """

    network: Network
    prototypes: Tensor
    whiteners: tuple[Tensor, Tensor]

    @cached_property
    def codebook(self) -> Codebook:
        return Codebook(self.prototypes)

    def residuals(self, inputs: Floats) -> tuple[Floats, Floats]:
        return inputs - self.network.reconstruct(inputs), inputs - self.codebook.nearest(inputs)

    def errors(self, inputs: Floats) -> tuple[Floats, Floats, Floats]:
        """Each row's overall error, its worst column's error, and the squared error of every column."""
        overall, worst = np.empty((2, len(inputs)), np.float32)
        squares = np.empty_like(inputs)
        for start in range(0, len(inputs), _ROWS_IN_CACHE):
            part = slice(start, start + _ROWS_IN_CACHE)
            first, second = map(np.matmul, self.residuals(inputs[part]), self.whiteners)
            _summarise(first, second, overall[part], worst[part], squares[part])
        return overall, worst, squares

    def blame(self, inputs: Floats, squares: Floats) -> Floats:
        """An extreme value spoils the reconstruction of its neighbours too.

        So a column's error counts only as far as the column differs from the most alike normal event.
        """
        blame: Floats = np.sqrt(squares) * (
            abs(inputs - self.codebook.most_alike(inputs)) + _LEAST_DIFFERENCE
        )
        return blame


@compiled
def _summarise(first: Floats, second: Floats, overall: Floats, worst: Floats, squares: Floats) -> None:
    width = first.shape[1]
    for row in range(len(overall)):
        first_sum = second_sum = largest = np.float32(0)
        for column in range(width):
            first_square, second_square = first[row, column] ** 2, second[row, column] ** 2
            first_sum += first_square
            second_sum += second_square
            squares[row, column] = first_square + second_square
            largest = max(largest, squares[row, column])
        overall[row] = np.sqrt(np.sqrt((first_sum / width + _FLOOR) * (second_sum / width + _FLOOR)))
        worst[row] = np.sqrt(largest)
