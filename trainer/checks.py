"""What every model must do before it is stored, whether or not there is another to compare it with."""

from typing import NoReturn

import numpy as np
import polars as pl

from stream_detector.errors import UserError
from stream_detector.model.model import Model
from trainer.fitting.fit_model import Fit
from trainer.history.normal_events import History
from trainer.history.scoring import as_events, history_detector

_RATE = 0.02
_TRIED_ROWS, _SPACING = 2000, 20
_PLANTED_RANGES = 50
"""A gross anomaly has every number this many times its range above its value."""
_STEADY_ROWS = 1000


def check(fit: Fit, history: History) -> None:
    model, scores = fit.model, fit.held_out_scores
    if not (np.isfinite(scores).all() and np.isfinite(model.calibration.log_scores).all()):
        _refuse("its scores are not finite", "try other --layers or another --activation")

    if history.numbers and not _catches_gross_anomalies(model, history):
        _refuse(
            "it misses gross anomalies, since history holds worse", "remove those, or mark them with --label"
        )

    earlier, later = np.array_split(scores, 2)
    if len(scores) >= _STEADY_ROWS and np.median(later) > 2 * np.quantile(earlier, 1 - _RATE / 10):
        _refuse("the end of history is unlike the rest", "train on the events before the change, or after it")


def _catches_gross_anomalies(model: Model, history: History) -> bool:
    latest = pl.DataFrame()
    for columns in history.batches():
        latest = pl.concat([latest, columns]).tail(_TRIED_ROWS)
    has_number = np.any([latest[field].is_not_null().to_numpy() for field in history.numbers], axis=0)
    rows = np.flatnonzero(has_number)[_SPACING - 1 :: _SPACING]
    chosen = np.isin(np.arange(latest.height), rows)

    def raised(field: str) -> pl.Series:
        values = latest[field].to_numpy()
        present = latest[field].drop_nulls().to_numpy()
        size = (np.ptp(present) or np.abs(present).max() or 1) if len(present) else 0
        return pl.Series(field, values + chosen * _PLANTED_RANGES * size, nan_to_null=True)

    planted = latest.with_columns(map(raised, history.numbers))
    flagged = history_detector(model, _RATE).detect(as_events(planted)).flagged
    return not len(rows) or bool(flagged[rows].any())


def _refuse(cause: str, cure: str) -> NoReturn:
    raise UserError(f"the model failed its held-out checks and was not published: {cause}; {cure}")
