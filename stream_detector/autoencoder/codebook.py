"""Vector quantisation: nearest-neighbour searches among the k-means centres ("prototypes") of history."""

import numpy as np

from stream_detector.arrays import Flags, Floats, Integers
from stream_detector.compiled import compiled

_NEIGHBOURS = 8
_ROUNDING_ERROR = 1e-5
"""A bound on the relative error of a matrix product in 32 bits."""
_DIFFERENCE_CAP = np.float32(3)
"""In the units of the inputs, which are about standard deviations."""


class Codebook:
    def __init__(self, prototypes: Floats) -> None:
        self._prototypes, self._columns = prototypes, np.ascontiguousarray(prototypes.T)
        self._squared_norms = np.square(prototypes).sum(axis=1)
        self._products = np.vstack([-2 * self._columns, self._squared_norms])

    def nearest(self, inputs: Floats) -> Floats:
        """By Euclidean distance.

        In `|x - p|² = |x|² - 2 x·p + |p|²`, the first term is the same for every prototype `p`. The other
        two are one matrix product, once a 1 is appended to `x`.
        """
        extended = np.ones((len(inputs), len(self._products)), np.float32)
        extended[:, :-1] = inputs
        distances = extended @ self._products
        nearest = distances.argmin(axis=1)
        _break_ties(inputs, self._prototypes, self._squared_norms, distances, nearest)
        return self._at(nearest)

    def robust_nearest(self, inputs: Floats) -> Floats:
        """By Manhattan distance with each column's term capped, so that one extreme value cannot decide."""
        return self._at(_capped_distances(inputs, self._columns).argmin(axis=1))

    def expected(self, inputs: Floats, suspect: Flags) -> Floats:
        """Estimate the suspect columns from the others, by kernel regression on the nearest prototypes.

        The weights are `exp(-distance²)`, so a neighbour from another cluster adds next to nothing. The
        network's reconstruction is no use here, because an extreme value pulls it towards itself.
        """
        trusted = (~suspect).astype(np.float32)
        distances = trusted @ np.square(self._columns) - 2 * (inputs * trusted) @ self._columns
        count = min(_NEIGHBOURS, len(self._prototypes))
        nearest = distances.argpartition(count - 1, axis=1)[:, :count]
        distances = np.take_along_axis(distances, nearest, axis=1)
        weights = np.exp(distances.min(axis=1, keepdims=True) - distances)
        estimates: Floats = np.einsum(
            "ij,ijk->ik", weights / weights.sum(axis=1, keepdims=True), self._at(nearest)
        )
        if (all_suspect := suspect.all(axis=1)).any():
            estimates[all_suspect] = np.median(self._prototypes, axis=0)
        return estimates

    def _at(self, rows: Integers) -> Floats:
        prototypes: Floats = self._prototypes.take(rows, axis=0)  # several times faster than indexing
        return prototypes


@compiled
def _break_ties(
    inputs: Floats, prototypes: Floats, squared_norms: Floats, distances: Floats, nearest: Integers
) -> None:
    """Where prototypes are equally near to within rounding, correct `nearest` by distances in 64 bits.

    BLAS rounds a row differently according to its position, so the score would otherwise depend on batching.
    """
    for row in range(len(inputs)):
        least = distances[row, nearest[row]]
        close = np.float32(least + _ROUNDING_ERROR * (abs(least) + 2 * squared_norms[nearest[row]]))
        tied = np.int32(0)
        for prototype in range(len(prototypes)):
            tied = np.int32(tied + (distances[row, prototype] <= close))
        shortest = np.inf
        for prototype in range(len(prototypes) if tied > 1 else 0):
            if distances[row, prototype] <= close:
                exact = 0.0
                for column in range(inputs.shape[1]):
                    exact += (np.float64(inputs[row, column]) - prototypes[prototype, column]) ** 2
                if exact < shortest:
                    shortest, nearest[row] = exact, prototype


@compiled
def _capped_distances(inputs: Floats, columns: Floats) -> Floats:
    distances = np.zeros((len(inputs), columns.shape[1]), np.float32)
    for row in range(len(inputs)):
        for column in range(len(columns)):
            value = inputs[row, column]
            for prototype in range(columns.shape[1]):
                distances[row, prototype] += min(abs(value - columns[column, prototype]), _DIFFERENCE_CAP)
    return distances
