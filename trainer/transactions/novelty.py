"""Learn how often an entity meets a value that is new to it."""

import numpy as np
from scipy.optimize import isotonic_regression

from stream_detector.features.hashing import MISSING
from stream_detector.features.transactions.novelty import MEMORY, Novelty
from trainer.transactions.cohort import Cohort, ages

_NEVER = 0.5
"""What history never showed is taken to have happened this many times."""


def fit_novelty(cohort: Cohort) -> Novelty:
    """The share falls as an entity ages. Past the oldest in history, it stays as it was."""
    values = cohort.values.categories
    novelty = Novelty(rates=np.ones((values.shape[1], MEMORY + 1)))
    _, visits = novelty.judge(values, cohort.slots, cohort.state(novelty.blank))
    for position in range(values.shape[1]):
        present = values[:, position] != MISSING
        if present.any():
            age = ages(cohort.slots[present]).clip(max=MEMORY)
            events, new = np.bincount(age), np.bincount(age, visits[present, position] == 0)
            new[-1] = min(new[-1] + _NEVER, events[-1])
            falling = isotonic_regression(new / events, weights=events, increasing=False).x
            novelty.rates[position] = np.pad(falling, (0, MEMORY + 1 - len(falling)), "edge")
    return novelty
