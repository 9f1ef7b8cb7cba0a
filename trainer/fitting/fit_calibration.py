"""Turn held-out rows into the scorer's ladders and the threshold's curve."""

import numpy as np

from stream_detector.arrays import Floats
from stream_detector.autoencoder.reconstruction import Autoencoder
from stream_detector.features.encoder import Encoded
from stream_detector.model.calibration import Calibration
from stream_detector.model.scorer import QuantileMap, Scorer, total_surprise
from trainer.fitting.tails import RARITIES, independent_rows, log_quantiles, margins

_WORST_COLUMN_HANDICAP = np.log(3)
"""The worst column decides a score only when it is this much rarer than the overall error."""
_TOP_RUNG = (7.5, 10)
_STRETCH, _LEAST_REACH, _MOST_REACH = 1.6, 1.75, 4.0


def fit_scorer(autoencoder: Autoencoder, held_out: Encoded) -> Scorer:
    overall, worst, _ = autoencoder.errors(held_out.inputs)
    least_slope = _least_slope(held_out)
    errors = _rising(log_quantiles(overall, len(overall)), least_slope)

    # Far beyond the rows, two predicted tails would compare nothing but their doubts.
    known = np.clip(np.log(len(overall) / 5), *_TOP_RUNG) >= RARITIES

    def ladder(evidence: Floats, rungs: Floats) -> QuantileMap:
        return QuantileMap(evidence=np.append(0, evidence[known]), errors=np.append(0, np.exp(rungs[known])))

    handicapped = np.interp(
        RARITIES - _WORST_COLUMN_HANDICAP, np.append(-1, RARITIES), np.append(errors[0] - 1, errors)
    )
    return Scorer(
        autoencoder=autoencoder,
        worst=ladder(np.exp(_rising(log_quantiles(worst + 1e-3, len(worst)), 0.03)), handicapped),
        surprise=ladder(_surprise_quantiles(total_surprise(held_out.surprises)), errors),
    )


def calibrate(scorer: Scorer, held_out: Encoded, measures: int) -> tuple[Calibration, Floats]:
    """Also returns the held-out scores. `measures` is how many of the inputs are not one-hot."""
    scores = scorer.score(held_out.inputs, held_out.surprises)
    least_slope = _least_slope(held_out)
    independent = independent_rows(scores)
    log_scores = _rising(log_quantiles(scores, independent), least_slope)

    # The threshold may rise about as far as it would have to if every measure were noisier by half.
    stretched = held_out.inputs.copy()
    stretched[:, :measures] *= _STRETCH
    needed = log_quantiles(scorer.score(stretched, held_out.surprises), independent) - log_scores
    reach = np.clip(np.exp(np.interp(np.log(1000), RARITIES, needed)), _LEAST_REACH, _MOST_REACH)

    calibration = Calibration(
        rarities=RARITIES,
        log_scores=log_scores,
        margins=margins(log_scores, len(scores), independent) + 1e-6,  # and never on a tied score
        reach=reach,
        rows=len(scores),
        independent_rows=independent,
    )
    return calibration, scores


def _surprise_quantiles(totals: Floats) -> Floats:
    """Surprises are already minus log chances, so their sum rises at least as fast as the rarity."""
    measurable = np.exp(-RARITIES).clip(min=5 / len(totals), max=0.5)
    quantiles = np.quantile(totals, 1 - measurable) + RARITIES + np.log(measurable)
    return _rising(np.maximum(quantiles, RARITIES), 0.5)


def _least_slope(held_out: Encoded) -> float:
    """About half that of Gaussian noise. Without it, a history of a few distinct rows would have no tail."""
    return float(0.2 / np.sqrt(held_out.inputs.shape[1]))


def _rising(values: Floats, least_slope: float) -> Floats:
    ramp = least_slope * RARITIES
    rising: Floats = np.maximum.accumulate(values - ramp) + ramp
    return rising
