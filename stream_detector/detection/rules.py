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
"""An explanation names only a few fields. Dismissing those may reveal others, which take another round."""


def check_rules(rules: Mapping[str, Rule], model: Model) -> None:
    unknown = [field for field in rules if field not in model.observer.numbers]
    if unknown and not model.roles.channel:  # with channels, a rule may name one instead of a field
        known = listing(model.observer.numbers)
        raise UserError(f"a rule names {unknown[0]!r}, which is not a number field of the model; use {known}")


def apply_rules(rules: Mapping[str, Rule], events: Explanation, scores: Floats, threshold: float) -> None:
    """Score the flagged events again as if each deviation that a rule dismisses were not there.

    Updates `scores` and `events` in place. Another field can still raise an alert.
    """
    suspects = np.flatnonzero(scores > threshold)
    for _ in range(_MOST_ROUNDS):
        if not len(suspects):
            return
        corrected, changed = events.take(suspects).without_dismissed(rules)
        parts = events.model.scorer.parts(corrected.inputs, corrected.surprises)
        for array, new_rows in zip((*events.encoded, *events.parts), (*corrected, *parts), strict=True):
            array[suspects] = new_rows
        scores[suspects] = np.minimum(scores[suspects], parts.scores)
        suspects = suspects[changed & (scores[suspects] > threshold)]
