"""Find anomalies that are hidden in history, so that the model does not learn them as normal."""

import numpy as np

from stream_detector.arrays import Flags, Floats
from trainer.fitting.covariance import covariance, precision, whitener

_RIDGE = 0.01
_MOST_DIRECTIONS = 16
_SAME_DIRECTION = 0.7
"""The cosine similarity above which two outliers belong to one group."""
_GAP_WIDTH, _GAP_SHARE = 1.25, 1 / 6
"""A gap runs from some distance to 1.25 times it, and holds under a sixth as many rows as lie beyond."""
_FEWEST_ROWS, _LEAST_SHARE = 10, 0.001
"""A smaller group could be chance, and is too small to be learned well."""
_FEWEST_ROWS_IN_MANY_FIELDS = 50
"""A fault is usually in one field. A small group that differs in many is more often a rare kind of event."""
_MOVE_BY = 10
"""How far a group is moved, in standard deviations: enough for an alert, but less than a gross anomaly."""


def shrink_outlier_groups(inputs: Floats, most: float) -> Floats:
    """The rows to fit on, with each group of outliers that lies beyond a gap moved towards the centre.

    Such a group may be hidden anomalies, or rare but normal. Once moved, it is flagged when it comes again.
    If it were dropped instead, a distant but normal group would outscore real anomalies. For the same reason,
    a tail with no gap stays where it is. At most the share `most` of the rows move.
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
    moved[detached] -= deviations[detached] * (_MOVE_BY / lengths).clip(max=1)
    return moved


def _outlying(inputs: Floats, share: float) -> Flags:
    """This share of the rows: the furthest from the rest, by Mahalanobis distance."""
    outlying = np.zeros(len(inputs), np.bool_)
    # Outliers inflate the covariance and so mask themselves. Each round leaves out those found so far.
    for _ in range(3 if share else 0):
        deviations = inputs - inputs[~outlying].mean(axis=0)
        inverse = precision(covariance(deviations[~outlying]), _RIDGE).astype(np.float32)
        distances = np.einsum("ij,ij->i", deviations @ inverse, deviations)
        outlying = distances > np.quantile(distances, 1 - share, method="higher")
    return outlying


def _directions(outliers: Floats) -> list[Floats]:
    """Cluster the outliers greedily by cosine similarity. Each group's mean direction, the largest first."""
    remaining = _unit(outliers)
    directions: list[Floats] = []
    while len(remaining) and len(directions) < _MOST_DIRECTIONS:
        seeds = remaining[:: len(remaining) // 200 + 1]
        alike = seeds @ remaining.T > _SAME_DIRECTION
        group = alike[alike.sum(axis=1).argmax()]
        directions.append(_unit(remaining[group].sum(axis=0)))
        remaining = remaining[~group]
    return directions


def _gap(distances: Floats, outliers: int, fewest: float) -> float:
    """The middle of the innermost gap, or infinity if there is none."""
    ascending = np.sort(distances)
    # Each of the furthest rows is tried as the last one before a gap.
    starts = ascending[-2 * outliers :].clip(min=1)
    beyond = len(ascending) - ascending.searchsorted(starts * _GAP_WIDTH, side="right")
    within = len(ascending) - ascending.searchsorted(starts, side="right") - beyond
    gaps = starts[(beyond >= fewest) & (within < _GAP_SHARE * beyond)]
    return float(gaps[0] * np.sqrt(_GAP_WIDTH)) if len(gaps) else np.inf


def _unit(vectors: Floats) -> Floats:
    units: Floats = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-12)
    return units
