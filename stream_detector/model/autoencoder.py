"""Two reconstructions of each event, and the errors that they leave."""

from functools import cached_property

import numpy as np

from stream_detector.arrays import Flags, Floats
from stream_detector.compiled import compiled
from stream_detector.model.network import Network
from stream_detector.stored import Stored, Tensor

_NEIGHBOURS = 8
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

    def residuals(self, inputs: Floats) -> tuple[Floats, Floats]:
        distances = inputs @ self._directions
        distances += self._lengths
        return (
            inputs - self.network.reconstruct(inputs),
            inputs - self.prototypes.take(distances.argmin(axis=1), axis=0),
        )

    def errors(self, inputs: Floats) -> tuple[Floats, Floats, Floats]:
        """Each row's overall error, its worst column's error, and the squared error of every column."""
        rows, width = inputs.shape
        overall, worst = np.empty(rows, np.float32), np.empty(rows, np.float32)
        squares = np.empty_like(inputs)
        # BLAS rounds differently for different shapes. Always using one makes scores independent of batch
        # size.
        tile = np.zeros((int(np.clip(8192 // max(width, 1) // 32 * 32, 32, 384)), width), np.float32)
        for start in range(0, rows, len(tile)):
            part = slice(start, min(start + len(tile), rows))
            tile[: part.stop - start] = inputs[part]
            first, second = map(np.matmul, self.residuals(tile), self.whiteners)
            _summarise(first, second, overall[part], worst[part], squares[part])
        return overall, worst, squares

    def expected(self, inputs: Floats, doubted: Flags) -> Floats:
        """What events that are alike in their trusted columns have in the others.

        A reconstruction would not do, since an extreme value drags it along.
        """
        trusted = (~doubted).astype(np.float32)
        distances = (inputs * trusted) @ self._directions + trusted @ np.square(self.prototypes.T)
        nearest = min(_NEIGHBOURS, len(self.prototypes))
        neighbours = distances.argpartition(nearest - 1, axis=1)[:, :nearest]
        alike: Floats = self.prototypes[neighbours].mean(axis=1)
        alike[doubted.all(axis=1)] = np.median(self.prototypes, axis=0) if doubted.all(axis=1).any() else 0
        return alike

    @cached_property
    def _directions(self) -> Floats:
        return np.ascontiguousarray(-2 * self.prototypes.T)

    @cached_property
    def _lengths(self) -> Floats:
        lengths: Floats = np.square(self.prototypes).sum(axis=1)
        return lengths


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
