"""Turn held-out rows into the scorer's ladders and the threshold's curve."""

import numpy as np
from scipy.stats import rankdata

from stream_detector.arrays import Floats
from stream_detector.features.encoder import Encoded
from stream_detector.model.autoencoder import Autoencoder
from stream_detector.model.calibration import Calibration
from stream_detector.model.scorer import Ladder, Scorer, total

RARITIES = np.concatenate([np.arange(0.5, 10, 0.125), np.arange(10, 22, 1.0)])
"""Minus the log of each rate on the curve."""
_TAIL_SHARE, _FEWEST_IN_TAIL, _MOST_IN_TAIL = 0.1, 6, 100
_WORST_COLUMN_HANDICAP = np.log(3)
"""The worst column decides a score only when it is this much rarer than the overall error."""
_STRETCH, _LEAST_REACH, _MOST_REACH = 1.6, 1.75, 4.0


def fit_scorer(autoencoder: Autoencoder, held_out: Encoded) -> Scorer:
    overall, worst, _ = autoencoder.errors(held_out.inputs)
    least_slope = _least_slope(held_out)
    errors = _rising(_log_quantiles(overall, least_slope), least_slope)

    def ladder(evidence: Floats, rungs: Floats) -> Ladder:
        return Ladder(evidence=np.append(0, evidence), errors=np.append(0, np.exp(rungs)))

    handicapped = np.interp(
        RARITIES - _WORST_COLUMN_HANDICAP, np.append(-1, RARITIES), np.append(errors[0] - 1, errors)
    )
    return Scorer(
        autoencoder=autoencoder,
        worst=ladder(np.exp(_rising(_log_quantiles(worst + 1e-3, 0.05), 0.03)), handicapped),
        surprise=ladder(_surprise_quantiles(total(held_out.surprises)), errors),
    )


def calibrate(scorer: Scorer, held_out: Encoded, measures: int) -> tuple[Calibration, Floats]:
    """Also returns the held-out scores. `measures` is how many of the inputs are not one-hot."""
    scores = scorer.score(held_out.inputs, held_out.surprises)
    least_slope = _least_slope(held_out)
    log_scores = _log_quantiles(scores, least_slope)
    independent_rows = len(scores) / _correlation_time(scores)

    # The threshold may rise about as far as it would have to if every measure were noisier by half.
    stretched = held_out.inputs.copy()
    stretched[:, :measures] *= _STRETCH
    needed = _log_quantiles(scorer.score(stretched, held_out.surprises), least_slope) - log_scores
    reach = np.clip(np.exp(np.interp(np.log(1000), RARITIES, needed)), _LEAST_REACH, _MOST_REACH)

    calibration = Calibration(
        rarities=RARITIES,
        log_scores=log_scores,
        margins=_standard_errors(log_scores, len(scores), independent_rows)
        + 1e-6,  # and never on a tied score
        reach=reach,
        rows=len(scores),
        independent_rows=independent_rows,
    )
    return calibration, scores


def _log_quantiles(values: Floats, least_slope: float) -> Floats:
    """Measured where there are rows enough, and beyond that a power law fitted to the highest (Hill)."""
    falling = np.sort(np.log(values, dtype=np.float64))[::-1]
    tail = _tail_rows(len(falling))
    excess = falling[:tail] - falling[tail]
    slope = max(
        excess.clip(max=np.quantile(excess, 0.9)).mean() / 0.9, least_slope
    )  # junk rows count as high ones
    ranks = np.exp(-RARITIES) * (len(falling) + 1)
    measured = np.interp(ranks, np.arange(1, len(falling) + 1), falling)
    fitted = falling[tail] + slope * np.log((tail + 1) / ranks)
    return np.asarray(np.where(ranks > tail + 1, measured, fitted))


def _standard_errors(log_scores: Floats, rows: int, independent_rows: float) -> Floats:
    tail_rate = _tail_rows(rows) / rows
    beyond = (RARITIES + np.log(tail_rate)).clip(min=0)
    in_rarity = np.sqrt((1 + beyond**2) / (independent_rows * np.exp(-RARITIES).clip(min=tail_rate)))
    slope = (log_scores[-1] - log_scores[-2]) / (RARITIES[-1] - RARITIES[-2])
    errors: Floats = slope * in_rarity
    return errors


def _surprise_quantiles(totals: Floats) -> Floats:
    """Surprises are already minus log chances, so their sum rises at least as fast as the rarity."""
    measurable = np.exp(-RARITIES).clip(min=5 / len(totals), max=0.5)
    quantiles = np.quantile(totals, 1 - measurable) + RARITIES + np.log(measurable)
    return _rising(np.maximum(quantiles, RARITIES), 0.5)


def _tail_rows(rows: int) -> int:
    return int(np.clip(_TAIL_SHARE * rows, _FEWEST_IN_TAIL, _MOST_IN_TAIL))


def _least_slope(held_out: Encoded) -> float:
    """About half that of Gaussian noise. Without it, a history of a few distinct rows would have no tail."""
    return float(0.2 / np.sqrt(held_out.inputs.shape[1]))


def _rising(values: Floats, least_slope: float) -> Floats:
    ramp = least_slope * RARITIES
    rising: Floats = np.maximum.accumulate(values - ramp) + ramp
    return rising


def _correlation_time(scores: Floats) -> float:
    """How many neighbouring rows are worth one independent row."""
    ranks = rankdata(scores) - (len(scores) + 1) / 2
    if not ranks.any():
        return 1.0
    correlations = np.fft.irfft(abs(np.fft.rfft(ranks, 2 * len(ranks))) ** 2)[1 : len(ranks)] / (
        ranks @ ranks
    )
    lasting = correlations[: (correlations < 0.1).argmax()]
    return float(1 + 2 * lasting.sum())
