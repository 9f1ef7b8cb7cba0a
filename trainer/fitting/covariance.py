"""Covariances that a few wild rows cannot bend, and what is made from them."""

import numpy as np

from stream_detector.arrays import Floats

_LEAST_VARIANCE = 1e-4


def covariance(deviations: Floats) -> Floats:
    """Around zero. The longest rows are shortened first."""
    lengths = np.linalg.norm(deviations, axis=1, keepdims=True).clip(min=1e-12)
    tamed = deviations * (np.quantile(lengths, 0.995) / lengths).clip(max=1)
    return np.asarray(tamed.T @ tamed / len(tamed), np.float64)


def precision(matrix: Floats, ridge: float = 0.01) -> Floats:
    return np.linalg.inv(_with_ridge(matrix, ridge))


def whitener(matrix: Floats, ridge: float) -> Floats:
    """The symmetric one (ZCA), under which each column still stands for its own field."""
    variances, directions = np.linalg.eigh(_with_ridge(matrix, ridge))
    whitening: Floats = (directions / np.sqrt(variances)) @ directions.T
    return whitening


def _with_ridge(matrix: Floats, ridge: float) -> Floats:
    ridged: Floats = matrix + np.eye(len(matrix)) * (
        ridge * matrix.trace() / max(len(matrix), 1) + _LEAST_VARIANCE
    )
    return ridged
