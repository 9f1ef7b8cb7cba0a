"""Prototypes of normal events, and the ways to find those like a given one."""

import numpy as np

from stream_detector.arrays import Flags, Floats, Integers
from stream_detector.compiled import compiled

_NEIGHBOURS = 8
_ROUNDING = 1e-5
_UNLIKE = np.float32(3)


class Codebook:
    def __init__(self, prototypes: Floats) -> None:
        self._prototypes, self._columns = prototypes, np.ascontiguousarray(prototypes.T)
        self._lengths = np.square(prototypes).sum(axis=1)
        self._products = np.vstack([-2 * self._columns, self._lengths])

    def nearest(self, inputs: Floats) -> Floats:
        extended = np.ones((len(inputs), len(self._products)), np.float32)
        extended[:, :-1] = inputs
        distances = extended @ self._products  # less each input's own squared length
        nearest = distances.argmin(axis=1)
        _settle_ties(inputs, self._prototypes, self._lengths, distances, nearest)
        return self._at(nearest)

    def most_alike(self, inputs: Floats) -> Floats:
        """Each column's difference is capped, so that one extreme value cannot outvote the others."""
        return self._at(_capped_distances(inputs, self._columns).argmin(axis=1))

    def expected(self, inputs: Floats, doubted: Flags) -> Floats:
        """What events that are alike in their trusted columns have in the others.

        A reconstruction would not do, since an extreme value drags it along.
        """
        trusted = (~doubted).astype(np.float32)
        distances = trusted @ np.square(self._columns) - 2 * (inputs * trusted) @ self._columns
        count = min(_NEIGHBOURS, len(self._prototypes))
        nearest = distances.argpartition(count - 1, axis=1)[:, :count]
        distances = np.take_along_axis(distances, nearest, axis=1)
        weights = np.exp(distances.min(axis=1, keepdims=True) - distances)  # another mode counts for nothing
        alike: Floats = np.einsum(
            "ij,ijk->ik", weights / weights.sum(axis=1, keepdims=True), self._at(nearest)
        )
        if (hopeless := doubted.all(axis=1)).any():
            alike[hopeless] = np.median(self._prototypes, axis=0)
        return alike

    def _at(self, rows: Integers) -> Floats:
        prototypes: Floats = self._prototypes.take(rows, axis=0)  # several times faster than indexing
        return prototypes


@compiled
def _settle_ties(
    inputs: Floats, prototypes: Floats, lengths: Floats, distances: Floats, nearest: Integers
) -> None:
    """BLAS rounds by a row's place in its batch. Were that to choose a prototype, the score would jump."""
    for row in range(len(inputs)):
        least = distances[row, nearest[row]]
        close = np.float32(least + _ROUNDING * (abs(least) + 2 * lengths[nearest[row]]))
        rivals = np.int32(0)
        for prototype in range(len(prototypes)):
            rivals = np.int32(rivals + (distances[row, prototype] <= close))
        shortest = np.inf
        for prototype in range(len(prototypes) if rivals > 1 else 0):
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
                distances[row, prototype] += min(abs(value - columns[column, prototype]), _UNLIKE)
    return distances
