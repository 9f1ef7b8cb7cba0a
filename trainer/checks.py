"""What every model must do before it is published, whether or not there is another to compare it with."""

from typing import NoReturn

import numpy as np
import polars as pl

from stream_detector.arrays import Floats
from stream_detector.errors import UserError
from stream_detector.model.model import Model
from trainer.fitting.fit_model import Fit
from trainer.history.normal_events import History
from trainer.history.scoring import as_events, history_detector

_LENIENT_ALERT_RATE = 0.02
"""Gross anomalies are sought at this rate. Its threshold is low, so only a blind model misses them all."""
_TRIED_ROWS = 2000
"""They are planted among this many of history's latest rows."""
_ROWS_PER_ANOMALY = 20
_PLANTED_RANGES = 50
"""A gross anomaly has every number this many times its range above its value."""
_FEWEST_SCORES_TO_COMPARE = 1000
"""With fewer held-out scores, the earlier half is too short to show its extremes."""
_EXTREME_QUANTILE = 0.998


def check(fit: Fit, history: History) -> None:
    model, scores = fit.model, fit.held_out_scores
    if not (np.isfinite(scores).all() and np.isfinite(model.calibration.log_scores).all()):
        _refuse("its scores are not finite", "try other --layers or another --activation")

    if history.numbers and not _catches_gross_anomalies(model, history):
        _refuse(
            "it misses gross anomalies, since history holds worse", "remove those, or mark them with --label"
        )

    if _changes_midway(scores):
        _refuse("the end of history is unlike the rest", "train on the events before the change, or after it")


def _changes_midway(scores: Floats) -> bool:
    """Whether a typical score of the later half is over twice an extreme one of the earlier half."""
    if len(scores) < _FEWEST_SCORES_TO_COMPARE:
        return False
    earlier, later = np.array_split(scores, 2)
    return bool(np.median(later) > 2 * np.quantile(earlier, _EXTREME_QUANTILE))


def _catches_gross_anomalies(model: Model, history: History) -> bool:
    latest = pl.DataFrame()
    for columns in history.batches():
        latest = pl.concat([latest, columns]).tail(_TRIED_ROWS)
    has_number = np.any([latest[field].is_not_null().to_numpy() for field in history.numbers], axis=0)
    rows = np.flatnonzero(has_number)[_ROWS_PER_ANOMALY - 1 :: _ROWS_PER_ANOMALY]
    chosen = np.isin(np.arange(latest.height), rows)

    def raised(field: str) -> pl.Series:
        values = latest[field].to_numpy()
        size = _range_of(latest[field].drop_nulls().to_numpy())
        return pl.Series(field, values + chosen * _PLANTED_RANGES * size, nan_to_null=True)

    planted = latest.with_columns(map(raised, history.numbers))
    flagged = history_detector(model, _LENIENT_ALERT_RATE).detect(as_events(planted)).flagged
    return not len(rows) or bool(flagged[rows].any())


def _range_of(values: Floats) -> float:
    """A constant has no range, so its own size stands in, or 1 if it is zero."""
    if not len(values):
        return 0.0
    if values.max() > values.min():
        return float(np.ptp(values))
    return float(abs(values[0])) if values[0] else 1.0


def _refuse(cause: str, cure: str) -> NoReturn:
    raise UserError(f"the model failed its held-out checks and was not published: {cause}; {cure}")
