"""A covariance that is robust to a few outliers, and its regularised inverse and inverse square root."""

import numpy as np

from stream_detector.arrays import Floats

_LEAST_VARIANCE = 1e-4


def covariance(deviations: Floats) -> Floats:
    """Around a mean of zero, after winsorising: each row's length is capped at the 99.5th percentile."""
    lengths = np.linalg.norm(deviations, axis=1, keepdims=True).clip(min=1e-12)
    clipped = deviations * (np.quantile(lengths, 0.995) / lengths).clip(max=1)
    return np.asarray(clipped.T @ clipped / len(clipped), np.float64)


def precision(matrix: Floats, ridge: float = 0.01) -> Floats:
    return np.linalg.inv(_with_ridge(matrix, ridge))


def whitener(matrix: Floats, ridge: float) -> Floats:
    """ZCA whitening, `matrix ** -1/2`. Unlike PCA whitening, it leaves each column standing for its field."""
    variances, directions = np.linalg.eigh(_with_ridge(matrix, ridge))
    whitening: Floats = (directions / np.sqrt(variances)) @ directions.T
    return whitening


def _with_ridge(matrix: Floats, ridge: float) -> Floats:
    """Add the share `ridge` of the mean variance to the diagonal, so that the matrix can be inverted."""
    added = ridge * matrix.trace() / max(len(matrix), 1) + _LEAST_VARIANCE
    return np.asarray(matrix + added * np.eye(len(matrix)))
