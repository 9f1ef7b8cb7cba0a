"""What a model must do on its own held-out rows before it is published."""

from typing import NoReturn

import numpy as np

from stream_detector.errors import UserError
from trainer.fitting import Fit

_RATE = 0.02
_PLANTED_ROWS, _PLANTED_SIZE = 200, 50
_STEADY_ROWS = 1000


def check(fit: Fit) -> None:
    model, scores = fit.model, fit.held_out_scores
    if not (np.isfinite(scores).all() and np.isfinite(model.calibration.log_scores).all()):
        _refuse("its scores are not finite", "try other --layers or another --activation")

    inputs, surprises = fit.held_out.inputs[:_PLANTED_ROWS], fit.held_out.surprises[:_PLANTED_ROWS]
    planted = inputs + _PLANTED_SIZE * np.random.default_rng(0).standard_normal(inputs.shape, np.float32)
    if np.median(model.scorer.score(planted, surprises)) <= model.calibration.quantile(_RATE):
        _refuse(
            "it misses gross anomalies, since history holds worse", "remove those, or mark them with --label"
        )

    earlier, later = np.array_split(scores, 2)
    if len(scores) >= _STEADY_ROWS and np.median(later) > 2 * np.quantile(earlier, 1 - _RATE / 10):
        _refuse("the end of history is unlike the rest", "train on the events before the change, or after it")


def _refuse(cause: str, cure: str) -> NoReturn:
    raise UserError(f"the model failed its held-out checks and was not published: {cause}; {cure}")
