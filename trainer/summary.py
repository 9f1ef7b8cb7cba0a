"""What training tells its user."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np

from stream_detector.arrays import Integers
from stream_detector.features.encoder import Encoded
from stream_detector.model.model import Model

_STRANGEST = 5


@dataclass(frozen=True)
class StrangeRow:
    row: int
    """Its position in history, from 1, not counting a header."""
    score: float
    field: str


@dataclass(frozen=True)
class Comparison:
    """The new model beside the one that was current, on the same rows."""

    previous: str
    events: int
    flagged_before: int
    flagged_now: int
    flagged_by_both: int
    roles_changed: list[str]
    """Such as `kind` or `time`."""
    fields_added: list[str]
    fields_removed: list[str]
    planted: int
    """How many anomalies were made, as a test, by changing a value in the latest normal events."""
    caught_before: int
    caught_now: int


@dataclass(frozen=True)
class Summary:
    model: Model
    left_out: dict[str, int]
    """How many of history's rows were not learned, by reason."""
    strangest: list[StrangeRow]
    comparison: Comparison | None
    why_not_compared: str | None
    """Why the model that was current could not judge this history."""
    objections: list[str]
    """How the new model is worse than the current one, if a setting allowed it to be stored anyway."""
    inherited: dict[str, Any]
    """The settings that came from the previous version in the model folder."""
    span: tuple[datetime, datetime] | None
    """The earliest and latest time in history."""
    matched_ids: tuple[int, int] | None
    """How many of `anomalous_ids` are in history, and how many there are."""

    @property
    def threshold(self) -> float:
        return self.model.calibration.threshold(self.model.alert_rate)

    @property
    def false_alerts_per_day(self) -> float | None:
        per_day = self.model.training.events_per_day
        return None if per_day is None else per_day * self.model.alert_rate

    @property
    def caution(self) -> str | None:
        calibration, rate = self.model.calibration, self.model.alert_rate
        if rate >= calibration.supported_rate:
            return None
        needed = self.model.training.rows * calibration.supported_rate / rate
        to_two_digits = float(f"{needed:.2g}")
        return (
            f"This history supports alert rates down to about {percent(calibration.supported_rate)}."
            f" The threshold for {percent(rate)} is extrapolated and cautious, so it may miss weak anomalies."
            f" About {to_two_digits:,.0f} events would support it."
        )


def percent(share: float) -> str:
    return np.format_float_positional(100 * share, precision=2, fractional=False, trim="-") + "%"


def strangest_rows(model: Model, sampled: Encoded, source_rows: Integers) -> list[StrangeRow]:
    """The highest scores in a sample of history. `source_rows` says where each sampled row came from."""
    scorer, columns = model.scorer, model.columns
    scores = scorer.score(sampled.inputs, sampled.surprises)
    rows = np.argsort(-scores, kind="stable")[:_STRANGEST]
    fields = columns.per_field(scorer.shares(sampled.inputs[rows], sampled.surprises[rows])).argmax(axis=1)
    return [
        StrangeRow(int(source_rows[row]) + 1, float(scores[row]), columns.fields[field])
        for row, field in zip(rows, fields, strict=True)
    ]
