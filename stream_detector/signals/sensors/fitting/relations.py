"""For each channel, the few others of its device that best tell its level."""

import numpy as np

from stream_detector.arrays import Floats
from stream_detector.signals.sensors.memory import PARTNERS

_RIDGE = 1e-4
_LEAST_GAIN, _PENALTY = 0.05, 12.0


def choose_partners(products: Floats, own: int, independent: float) -> tuple[list[int], Floats]:
    """Forward selection on the mean products of levels. A partner must explain more than chance would."""
    ridged = products + _RIDGE * np.diag(products.diagonal() + 1e-9)
    left, shared = ridged.diagonal().copy(), ridged[own].copy()
    """Of each candidate's variance, and its covariance with ours, what the partners so far do not explain."""
    partners: list[int] = []
    directions = np.empty((0, len(products)))
    while len(partners) < min(PARTNERS, len(products) - 1):
        gains = shared**2 / left.clip(min=1e-12) / left[own]
        gains[[own, *partners]] = 0
        best = int(gains.argmax())
        if gains[best] < max(_LEAST_GAIN, -np.expm1(-_PENALTY / independent)):
            break
        direction = (ridged[best] - directions[:, best] @ directions) / np.sqrt(left[best])
        left, shared = left - direction**2, shared - direction[own] * direction
        partners, directions = [*partners, best], np.vstack([directions, direction])
    return partners, np.linalg.solve(ridged[np.ix_(partners, partners)], ridged[partners, own])
