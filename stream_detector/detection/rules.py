"""Per-field rules for the deviations that the user does not care about."""

from collections.abc import Mapping

import numpy as np

from stream_detector.arrays import Floats
from stream_detector.detection.explanation import Explanation
from stream_detector.errors import UserError
from stream_detector.events.names import listing
from stream_detector.model.model import Model
from stream_detector.settings.detection import Rule

_MOST_ROUNDS = 16


def check_rules(rules: Mapping[str, Rule], model: Model) -> None:
    unknown = [field for field in rules if field not in model.observer.numbers]
    if unknown and not model.roles.channel:  # there a rule may name a channel
        known = listing(model.observer.numbers)
        raise UserError(f"a rule names {unknown[0]!r}, which is not a number field of the model; use {known}")


def apply_rules(rules: Mapping[str, Rule], events: Explanation, scores: Floats, threshold: float) -> None:
    """Score again, in place, as if each dismissed deviation were not there.

    Another field can still raise an alert.
    """
    suspects = np.flatnonzero(scores > threshold)
    for _ in range(_MOST_ROUNDS):  # an explanation names a few fields, and behind them may be more
        if not len(suspects):
            return
        excused, changed = events.take(suspects).excuse(rules)
        views = events.model.scorer.views(excused.inputs, excused.surprises)
        for whole, part in zip((*events.encoded, *events.views), (*excused, *views), strict=True):
            whole[suspects] = part
        scores[suspects] = np.minimum(scores[suspects], views.scores)
        suspects = suspects[changed & (scores[suspects] > threshold)]
