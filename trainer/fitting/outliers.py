"""Find anomalies that are hidden in history, so that the model does not learn them as normal."""

import numpy as np

from stream_detector.arrays import Flags, Floats
from trainer.fitting.covariance import covariance, precision, whitener

_RIDGE = 0.01
_MOST_DIRECTIONS = 16
_SAME_DIRECTION = 0.7
"""The cosine above which two outliers are taken to be of one kind."""
_GAP_WIDTH, _GAP_SHARE = 1.25, 1 / 6
"""A gap runs from some distance to 1.25 times it, and holds under a sixth as many rows as lie beyond."""
_FEWEST_ROWS, _LEAST_SHARE = 10, 0.001
"""A smaller group could be chance, and is too small to be learned well."""
_FEWEST_ROWS_IN_MANY_FIELDS = 50
"""A fault is usually in one field. A small group that differs in many is more often a rare kind of event."""
_PULL = 10
"""Standard deviations: enough for an alert, and less than a gross anomaly."""


def shrink_outlier_groups(inputs: Floats, most: float) -> Floats:
    """The rows to learn, with each group of outliers that a gap parts from the rest moved towards the centre.

    Such a group may be hidden anomalies, or rare but normal. Moved, it is flagged when it comes again. Left
    out altogether, a distant one would also outrank real anomalies. For the same reason, the far end of an
    unbroken tail stays where it is. At most the share `most` of the rows move.
    """
    outlying = _outlying(inputs, most)
    fewest = max(_FEWEST_ROWS, _LEAST_SHARE * len(inputs))
    if outlying.sum() < fewest:
        return inputs
    deviations = inputs - inputs[~outlying].mean(axis=0)
    whitened = deviations @ whitener(covariance(deviations[~outlying]), _RIDGE).astype(np.float32)
    detached = np.zeros(len(inputs), np.bool_)
    for direction in _directions(whitened[outlying]):
        distances = whitened @ direction
        in_one_field = np.square(direction).max() > 0.5
        needed = fewest if in_one_field else max(fewest, _FEWEST_ROWS_IN_MANY_FIELDS)
        detached |= outlying & (distances > _gap(distances, int(outlying.sum()), needed))
    lengths = np.linalg.norm(whitened[detached], axis=1, keepdims=True)
    moved = inputs.copy()
    moved[detached] -= deviations[detached] * (_PULL / lengths).clip(max=1)
    return moved


def _outlying(inputs: Floats, share: float) -> Flags:
    """This share of the rows: the furthest from the rest, by Mahalanobis distance."""
    outlying = np.zeros(len(inputs), np.bool_)
    for _ in range(3 if share else 0):  # a cluster of outliers widens the first estimate, and hides from it
        deviations = inputs - inputs[~outlying].mean(axis=0)
        inverse = precision(covariance(deviations[~outlying]), _RIDGE).astype(np.float32)
        distances = np.einsum("ij,ij->i", deviations @ inverse, deviations)
        outlying = distances > np.quantile(distances, 1 - share, method="higher")
    return outlying


def _directions(outliers: Floats) -> list[Floats]:
    """Unit vectors along which the outliers lie, the most crowded first."""
    left = _unit(outliers)
    directions: list[Floats] = []
    while len(left) and len(directions) < _MOST_DIRECTIONS:
        seeds = left[:: len(left) // 200 + 1]
        alike = seeds @ left.T > _SAME_DIRECTION
        crowd = alike[alike.sum(axis=1).argmax()]
        directions.append(_unit(left[crowd].sum(axis=0)))
        left = left[~crowd]
    return directions


def _gap(distances: Floats, outliers: int, fewest: float) -> float:
    """The middle of the innermost gap, or infinity if there is none."""
    rising = np.sort(distances)
    # Each of the furthest rows is tried as the last one before a gap.
    starts = rising[-2 * outliers :].clip(min=1)
    beyond = len(rising) - rising.searchsorted(starts * _GAP_WIDTH, side="right")
    within = len(rising) - rising.searchsorted(starts, side="right") - beyond
    gaps = starts[(beyond >= fewest) & (within < _GAP_SHARE * beyond)]
    return float(gaps[0] * np.sqrt(_GAP_WIDTH)) if len(gaps) else np.inf


def _unit(vectors: Floats) -> Floats:
    units: Floats = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-12)
    return units
