"""Fit the prototypes by k-means."""

import warnings

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from stream_detector.arrays import Floats

_MOST_PROTOTYPES, _MOST_ROWS = 256, 20_000
_STEPS_PER_MEASURE = 6
"""There are no more prototypes than a grid with this many steps has points. A finer one would leave no error
inside history's range and a sudden one just past it, so held-out scores would say nothing of the tail."""


def fit_prototypes(inputs: Floats, measures: int, seed: int) -> Floats:
    """The first `measures` inputs are numbers, and the rest one-hot."""
    rows = np.random.default_rng(seed).permutation(len(inputs))[:_MOST_ROWS]
    grid = _STEPS_PER_MEASURE**measures * max(len(np.unique(inputs[rows, measures:], axis=0)), 1)
    count = min(_MOST_PROTOTYPES, grid, len(rows) // 2)
    means = k_means(inputs[rows], count, seed, starts=1, most_iterations=15)
    return np.asarray(means.cluster_centers_, np.float32)


def k_means(points: Floats, count: int, seed: int, starts: int, most_iterations: int) -> KMeans:
    means = KMeans(count, n_init=starts, max_iter=most_iterations, random_state=seed % 2**32)
    # One thread makes the result repeatable. The warning is of fewer distinct points than clusters.
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return means.fit(points)
