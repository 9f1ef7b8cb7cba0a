"""From the held-out rows, fit the scorer's quantile maps and the distribution of normal scores."""

import numpy as np

from stream_detector.arrays import Floats
from stream_detector.autoencoder.reconstruction import Autoencoder
from stream_detector.features.encoder import Encoded
from stream_detector.model.calibration import Calibration
from stream_detector.model.scorer import QuantileMap, Scorer, total_surprise
from trainer.fitting.tails import (
    RARITIES,
    hill_tail_index,
    independent_rows,
    log_ceiling,
    log_quantiles,
    margins,
)

_WORST_COLUMN_PENALTY = np.log(3)
"""The worst column decides a score only when it is three times as rare as the overall error."""
_LAST_MAPPED_RARITY = (7.5, 10)
"""A quantile map ends where five held-out rows are left above it, but within these rarities. Past the rows
both tails are extrapolated, so they are not compared."""
_NOISE_FACTOR, _RISE_LIMITS = 1.6, (1.75, 4.0)
"""The rolling threshold may rise as far as it would need to, at an alert rate of 0.1%, if every measure
varied 1.6 times as much. That factor is kept within the limits."""
_MAP_TAIL_INDEX = 0.25
"""For the ceiling on a quantile map. Without one, a rare category could outscore a gross anomaly."""
_LIGHT_TAIL, _HEAVY_TAIL = 0.2, 0.4
"""About the tail index that Hill's estimator gives for Gaussian values, and for Student's t(3)."""


def fit_scorer(autoencoder: Autoencoder, held_out: Encoded) -> Scorer:
    overall, worst, _ = autoencoder.errors(held_out.inputs)
    errors = _map_quantiles(overall, _least_slope(held_out))
    mapped = np.clip(np.log(len(overall) / 5), *_LAST_MAPPED_RARITY) >= RARITIES

    def quantile_map(quantiles: Floats, log_errors: Floats) -> QuantileMap:
        errors = np.exp(log_errors[mapped])
        return QuantileMap(evidence=np.append(0, quantiles[mapped]), errors=np.append(0, errors))

    penalised = np.interp(
        RARITIES - _WORST_COLUMN_PENALTY, np.append(-1, RARITIES), np.append(errors[0] - 1, errors)
    )
    return Scorer(
        autoencoder=autoencoder,
        worst=quantile_map(np.exp(_map_quantiles(worst + 1e-3, 0.03)), penalised),
        surprise=quantile_map(_surprise_quantiles(total_surprise(held_out.surprises)), errors),
    )


def calibrate(scorer: Scorer, held_out: Encoded, measures: Floats) -> tuple[Calibration, Floats]:
    """Also returns the held-out scores.

    `measures` is the inputs that are not one-hot, for the fitted rows too. They are many more values than the
    held-out scores, so they show better whether a short history has heavy tails.
    """
    scores = scorer.score(held_out.inputs, held_out.surprises)
    least_slope = _least_slope(held_out)
    independent = independent_rows(scores)
    log_scores = _increasing(log_quantiles(scores, independent), least_slope)

    noisier = held_out.inputs.copy()
    noisier[:, : measures.shape[1]] *= _NOISE_FACTOR
    needed = log_quantiles(scorer.score(noisier, held_out.surprises), independent) - log_scores
    largest_rise = np.clip(np.exp(np.interp(np.log(1000), RARITIES, needed)), *_RISE_LIMITS)

    ceiling = log_ceiling(scores, independent, _score_tail_index(measures, least_slope))
    log_thresholds = np.minimum(log_scores + margins(log_scores, len(scores), independent), ceiling)
    log_scores = np.minimum(log_scores, ceiling)
    calibration = Calibration(
        rarities=RARITIES,
        log_scores=log_scores,
        margins=log_thresholds - log_scores + 1e-6,  # so that a tie is not flagged
        reach=largest_rise,
        rows=len(scores),
        independent_rows=independent,
    )
    return calibration, scores


def _score_tail_index(measures: Floats, least_slope: float) -> float:
    """A heavy tail of the inputs passes to the score. Gaussian extremes average out over a wide event."""
    if_gaussian = min(2 * least_slope, _LIGHT_TAIL)
    of_inputs = hill_tail_index(abs(measures))
    return float(np.interp(of_inputs, (_LIGHT_TAIL, _HEAVY_TAIL), (if_gaussian, _HEAVY_TAIL)))


def _map_quantiles(values: Floats, least_slope: float) -> Floats:
    ceiling = log_ceiling(values, len(values), _MAP_TAIL_INDEX)
    return _increasing(np.minimum(log_quantiles(values, len(values)), ceiling), least_slope)


def _surprise_quantiles(totals: Floats) -> Floats:
    """Measured while five rows lie above. A surprise is `-log p`, so past that it grows with the rarity."""
    measurable = np.exp(-RARITIES).clip(min=5 / len(totals), max=0.5)
    quantiles = np.quantile(totals, 1 - measurable) + RARITIES + np.log(measurable)
    return _increasing(np.maximum(quantiles, RARITIES), 0.5)


def _least_slope(held_out: Encoded) -> float:
    """The least growth of the log score per unit of rarity: about half of what Gaussian noise would give.

    Without it, a history of a few distinct rows would have no tail.
    """
    return float(0.2 / np.sqrt(held_out.inputs.shape[1]))


def _increasing(values: Floats, least_slope: float) -> Floats:
    """The lowest curve over `RARITIES` that is nowhere below `values` and has at least this slope."""
    ramp = least_slope * RARITIES
    increasing: Floats = np.maximum.accumulate(values - ramp) + ramp
    return increasing
