"""Why events scored as they did, in terms of their own fields."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from stream_detector.arrays import Flags, Floats, Integers, Tensors
from stream_detector.detection.alert import Reason
from stream_detector.features.encoder import Encoded
from stream_detector.features.shortening import shortened_columns
from stream_detector.model.model import Model
from stream_detector.model.scorer import ScoreParts
from stream_detector.settings.detection import Rule

_MOST_REASONS = 3
_LEAST_SHARE = 0.08
"""A field with a smaller share of the score is not a reason, unless it is the top field."""


@dataclass
class Explanation:
    """Explains the scores of the events in `columns`. Nothing is computed until it is asked for."""

    model: Model
    columns: pl.DataFrame
    encoded: Encoded
    notes: Tensors
    """What each signal recorded for wording its reasons, under the signal's name."""
    parts: ScoreParts

    def take(self, rows: Integers) -> "Explanation":
        """These rows may be kept or published, so their long texts are shortened."""
        return Explanation(
            self.model,
            shortened_columns(self.columns[rows]),
            self.encoded.take(rows),
            {name: notes[rows] for name, notes in self.notes.items()},
            self.parts.take(rows),
        )

    @cached_property
    def shares(self) -> Floats:
        """A column per field of `model.columns.fields`. Each row sums to 1."""
        return self.model.columns.per_field(self._column_shares)

    def top_fields(self) -> pl.Series:
        """The field with the largest share of each event's score."""
        return pl.Series(self.model.columns.fields).gather(self.shares.argmax(axis=1))

    def reasons(self) -> list[list[Reason]]:
        """For each event, the fields most responsible, worst first."""
        columns, categories = self.model.columns, self.model.observer.categories
        ranked = np.argsort(-self.shares, axis=1, kind="stable")[:, :_MOST_REASONS].tolist()
        reasons: list[list[Reason]] = []
        for row, event in enumerate(self.columns.iter_rows(named=True)):
            unseen = {categories[position] for position in self.encoded.unseen[row].nonzero()[0]}
            reasons.append([])
            for position in ranked[row]:
                if not self._blamed[row, position]:
                    break
                field, own = columns.fields[position], columns.of_field[position]
                column = int(own[(self._column_shares[row, own] * columns.preferences[own]).argmax()])
                finding = columns.explain(
                    column, event, self.notes, row, self._expected[row], field in unseen
                )
                share = round(float(self.shares[row, position]), 3)
                reasons[-1].append(Reason(field=field, share=share, **finding._asdict()))
        return reasons

    def without_dismissed(self, rules: Mapping[str, Rule]) -> tuple[Encoded, Flags]:
        """The events with each dismissed field set to its expected value, and which events that changed."""
        columns, channel = self.model.columns, self.model.roles.channel
        channels = self.columns[channel].to_list() if channel else [""] * self.columns.height
        dismissed = np.zeros(self.shares.shape, np.bool_)
        for row, reasons in enumerate(self.reasons()):
            for reason in reasons:
                rule = rules.get(channels[row]) or rules.get(reason.field)
                if rule is not None and _dismisses(rule, reason):
                    dismissed[row, columns.fields.index(reason.field)] = True
        inputs, surprises = np.hsplit(dismissed[:, columns.field_of], [self.model.encoder.width])
        corrected = self.encoded._replace(
            inputs=np.where(inputs, self._expected, self.encoded.inputs),
            surprises=self.encoded.surprises * ~surprises,
        )
        return corrected, np.asarray(dismissed.any(axis=1))

    @cached_property
    def _column_shares(self) -> Floats:
        return self.model.scorer.shares(self.encoded.inputs, self.encoded.surprises, self.parts)

    @cached_property
    def _blamed(self) -> Flags:
        """A column per field: whether its share is large enough for a reason."""
        blamed: Flags = self.shares >= self.shares.max(axis=1, keepdims=True).clip(max=_LEAST_SHARE)
        return blamed

    @cached_property
    def _expected(self) -> Floats:
        """Each input as estimated from the fields that are not blamed."""
        suspect = self._blamed[:, self.model.columns.field_of[: self.model.encoder.width]]
        return self.model.scorer.autoencoder.codebook.expected(self.encoded.inputs, suspect)


def _dismisses(rule: Rule, reason: Reason) -> bool:
    if not (isinstance(reason.observed, float) and isinstance(reason.expected, float)):
        return False
    deviation = reason.observed - reason.expected
    wrong_way = {"above": deviation < 0, "below": deviation > 0, "both": False}[rule.direction]
    return wrong_way or abs(deviation) < rule.min_deviation
