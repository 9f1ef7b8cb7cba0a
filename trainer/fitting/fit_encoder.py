"""Fit the encoder: the scale of each measure, and the vocabulary of each category."""

import numpy as np

from stream_detector.arrays import Floats
from stream_detector.features.encoder import Encoder
from stream_detector.features.vocabulary import Vocabulary
from trainer.fitting.covariance import covariance, precision
from trainer.fitting.sampling import Sample, ValueCounts

_PSEUDOCOUNT = 0.01
"""What never happened in history is counted this many times, so that its surprise is finite."""
_TAIL = 0.001
"""The share of a measure's values, at each end, that is left out of its range."""
_MOST_COMMON_VALUES, _COMMON_SHARE = 12, 0.01
"""Up to 12 values of a category get a one-hot input, of those that have 1% of history."""
_IMPUTATION_ROWS = 20_000


def fit_encoder(sample: Sample, rows: int) -> Encoder:
    measures = sample.observed.measures
    centres, scales = _scaling(measures)
    missing = sample.missing
    encoder = Encoder(
        centres=centres,
        scales=scales,
        regression=np.zeros((len(centres), len(centres)), np.float32),
        vocabularies=[
            _vocabulary(value_counts, rows, rows - absent)
            for value_counts, absent in zip(sample.value_counts, missing, strict=False)
        ],
        missing_shares=np.maximum(missing, _PSEUDOCOUNT) / rows,
    )
    subsample = sample.observed.take(
        np.flatnonzero(~sample.held_out)[:: len(measures) // _IMPUTATION_ROWS + 1]
    )
    # With the inverse covariance P, the regression of measure i on measure j is -P[i, j] / P[i, i]. If values
    # are missing, imputing and refitting alternate, as in expectation-maximisation.
    for _ in range(4 if np.isnan(subsample.measures).any() else 1):
        inverse = precision(covariance(encoder.encode(subsample).inputs[:, : len(centres)]))
        regression = np.eye(len(inverse)) - inverse / inverse.diagonal()[:, None]
        encoder = encoder.model_copy(update={"regression": regression.astype(np.float32)})
    return encoder


def _scaling(measures: Floats) -> tuple[Floats, Floats]:
    """Each measure's centre and scale: its mean, and its range times one factor that all measures share.

    The factor makes the mean variance 1. Dividing by the standard deviation instead would let the ordinary
    extremes of a heavy-tailed field drown the other fields. There is no logarithm, which would hide the tail,
    where anomalies are. A constant's scale is 1% of its value.
    """
    centres, ranges, deviations = np.zeros((3, measures.shape[1]))
    for position, column in enumerate(measures.T):
        if len(values := column[~np.isnan(column)].astype(np.float64)):
            low = np.quantile(values, _TAIL, method="higher")
            high = np.quantile(values, 1 - _TAIL, method="lower")
            values = values.clip(low, high) if high > low else values
            centres[position], deviations[position] = values.mean(), values.std()
            ranges[position] = np.ptp(values)
    varies = ranges > 1e-12 * abs(centres)
    factor = np.sqrt(np.mean((deviations[varies] / ranges[varies]) ** 2)) if varies.any() else 1
    return centres, np.where(varies, ranges * factor, 0.01 * np.where(centres == 0, 1, abs(centres)))


def _vocabulary(value_counts: ValueCounts, rows: int, present: int) -> Vocabulary:
    table = value_counts.counts()
    hashes, counts = table["hash"].to_numpy(writable=True), table["count"].to_numpy(writable=True)
    common = hashes[counts >= _COMMON_SHARE * rows][:_MOST_COMMON_VALUES]
    seen_once = present - counts[counts > 1].sum()
    return Vocabulary(
        hashes=hashes,
        counts=counts,
        common=[value_counts.names[value] for value in common.tolist()],
        rows=rows,
        unseen_share=max(seen_once, _PSEUDOCOUNT) / rows,
    )
