"""Learn how numbers vary between entities and within one."""

import numpy as np
from scipy.optimize import nnls

from stream_detector.arrays import Floats, Integers
from stream_detector.features.hashing import MISSING
from stream_detector.features.transactions.amounts import Amounts
from trainer.transactions.cohort import Cohort, ages

_TAIL = 0.001
_FEWEST_EVENTS = 4
_LEAST_WEIGHT, _MOST_WEIGHT = 0.1, 2.0
"""Even where entities are alike, the odd one out must soon be judged by its own habit."""
_LEAST_FLOOR = 0.05
_BENEFIT_OF_DOUBT = 1.5
"""A first event must be this much further out than others to be as strange, as being new is no alert."""


def fit_amounts(cohort: Cohort) -> Amounts:
    numbers = cohort.values.numbers
    fits = [_population(column[~np.isnan(column)], cohort.slots[~np.isnan(column)]) for column in numbers.T]
    centres, spreads, weights, floors, ratios = np.reshape(fits, (numbers.shape[1], 5)).T
    amounts = Amounts(
        centres=centres,
        spreads=spreads,
        weights=weights,
        floors=floors,
        ratios=ratios,
        widenings=np.ones(numbers.shape[1]),
    )
    # Any event could have been some entity's first, so all of them show how far a first one strays.
    as_first = (numbers - centres) / (floors + ratios * abs(centres))
    age = ages(cohort.slots)
    named = cohort.values.entities != MISSING  # events with no entity are all first ones, however many
    grown = age >= (np.median(age[named]) if named.any() else 0)
    as_later = amounts.judge(numbers, cohort.slots, cohort.state(amounts.blank))[0][grown]
    widenings = [_reach(first) / _reach(later) for first, later in zip(as_first.T, as_later.T, strict=True)]
    return amounts.model_copy(update={"widenings": _BENEFIT_OF_DOUBT * np.maximum(widenings, 1.0)})


def _population(values: Floats, slots: Integers) -> tuple[float, float, float, float, float]:
    """One field's centre, spread, weight, floor and ratio."""
    if not len(values):
        return 0.0, 1.0, _MOST_WEIGHT, 1.0, 0.0
    low, centre, high = np.quantile(values, [_TAIL, 0.5, 1 - _TAIL], method="nearest")
    values = values.clip(low, high) if high > low else values
    spread = abs(values - centre).mean() or 0.01 * (abs(centre) or 1)
    spread = max(spread, 1e-5 * abs(centre))  # habits are kept in 32 bits

    counts = np.bincount(slots)
    means = np.bincount(slots, values) / counts.clip(min=1)
    regular = counts >= _FEWEST_EVENTS
    own = np.bincount(slots, abs(values - means[slots]))[regular] / (counts[regular] - 0.5)
    if not own.any():
        return centre, spread, _MOST_WEIGHT, spread, 0.0
    between = max(spread**2 - own.mean() ** 2, 1e-6 * spread**2)
    weight = np.clip(own.mean() ** 2 / between, _LEAST_WEIGHT, _MOST_WEIGHT)

    levels, trust = abs(means[regular]), np.sqrt(counts[regular]) / (own + own.mean())
    (floor, ratio), _ = nnls(np.column_stack([trust * own.mean(), trust * levels]), trust * own)
    return (
        centre,
        spread,
        weight,
        max(floor * own.mean(), _LEAST_FLOOR * own.mean(), 1e-6 * abs(centre)),
        ratio,
    )


def _reach(deviations: Floats) -> float:
    sizes = abs(deviations[~np.isnan(deviations)])
    return max(float(np.quantile(sizes, 1 - _TAIL, method="lower")), 1.0) if len(sizes) else 1.0
