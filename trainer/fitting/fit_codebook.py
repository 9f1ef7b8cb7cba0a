"""Fit the prototypes by k-means."""

import warnings

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from stream_detector.arrays import Floats

_PROTOTYPES, _PER_MEASURE, _MOST_ROWS = 256, 6, 20_000


def fit_prototypes(inputs: Floats, measures: int, seed: int) -> Floats:
    """The first `measures` inputs are numbers, and the rest one-hot."""
    rows = np.random.default_rng(seed).permutation(len(inputs))[:_MOST_ROWS]
    # Too fine a grid has no error inside history's range and a cliff at its edge, which no threshold can
    # follow.
    grid = _PER_MEASURE**measures * max(len(np.unique(inputs[rows, measures:], axis=0)), 1)
    means = KMeans(min(_PROTOTYPES, grid, len(rows) // 2), n_init=1, max_iter=15, random_state=seed % 2**32)
    # Threads would add up in any order. Fewer distinct rows than prototypes is no fault.
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return np.asarray(means.fit(inputs[rows]).cluster_centers_, np.float32)
