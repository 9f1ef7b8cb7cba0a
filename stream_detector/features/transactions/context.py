"""`--kind transactions`: each event against its entity's habits."""

from typing import Literal

import numpy as np

from stream_detector.arrays import Floats, Integers, Tensors
from stream_detector.features.context import Context, Derived, Event, Finding
from stream_detector.features.transactions import sprees
from stream_detector.features.transactions.affinity import Affinity, weighed
from stream_detector.features.transactions.amounts import Amounts
from stream_detector.features.transactions.novelty import Novelty, rarity_weights
from stream_detector.features.transactions.pace import HASTE
from stream_detector.features.transactions.timing import NOTES, SURPRISES, Timing
from stream_detector.features.values import Values


class Transactions(Context):
    """The measures are the numbers' deviations from habit.

    The surprises are one per category, and with a time those of the pace, the hour and the weekday. The
    notes are those of the amounts, the affinity and the timing.
    """

    kind: Literal["transactions"] = "transactions"
    entity: list[str]
    numbers: list[str]
    categories: list[str]
    amounts: Amounts
    novelty: Novelty
    timing: Timing | None
    affinity: Affinity | None = None

    @property
    def measure_fields(self) -> list[str]:
        return self.numbers

    @property
    def surprise_fields(self) -> list[str]:
        return self.categories + ([self.timing.field] * SURPRISES if self.timing else [])

    @property
    def blank(self) -> Tensors:
        timing = self.timing.blank if self.timing else {}
        affinity = self.affinity.blank if self.affinity else {}
        return self.amounts.blank | self.novelty.blank | sprees.blank() | timing | affinity

    @property
    def layout(self) -> str:
        clock = self.timing and (self.timing.field, self.timing.zone)
        return repr((self.numbers, self.categories, clock, self.affinity and self.affinity.field))

    def derive(self, values: Values, slots: Integers, state: Tensors) -> Derived:
        deviations, usual = self.amounts.judge(values.numbers, slots, state)
        novelties, visits = self.novelty.judge(values.categories, slots, state)
        weights, surprises, notes = rarity_weights(visits), [novelties], [usual]
        if self.affinity:
            item = self.categories.index(self.affinity.field)
            items, first = values.categories[:, item], visits[:, item] == 0
            lifts = self.affinity.judge(values.entities, items, first, slots, state)
            known = ~np.isnan(lifts)
            novelties[known, item] = weighed(novelties[known, item], lifts[known])
            weights[known, item] = 0  # a niche shop is ordinary for its own kind of customer
            notes.append(lifts[:, None])
        hastes: Floats = np.zeros(len(slots), np.float32)
        if self.timing:
            timely, clock = self.timing.judge(values.seconds, slots, state)
            surprises.append(timely)
            notes.append(clock)
            hastes = clock[:, HASTE]
        emphases = sprees.emphases(novelties, hastes, slots, state)
        return Derived(deviations, np.hstack(surprises) * emphases, np.hstack(notes), weights * emphases)

    def explain_measure(self, column: int, event: Event, notes: Floats, expected: float) -> Finding:
        field = self.numbers[column]
        return self.amounts.explain(column, field, event[field], notes, expected, self._noun)

    def explain_surprise(self, column: int, event: Event, notes: Floats) -> Finding:
        if self.timing and column >= len(self.categories):
            return self.timing.explain(column - len(self.categories), notes[-NOTES:], self._noun)
        field = self.categories[column]
        value = str(event[field]).lower() if isinstance(event[field], bool) else event[field]
        text = f"{field} {value} is new for this {self._noun}"
        if self.affinity and field == self.affinity.field and notes[2 * len(self.numbers)] < 0:
            text += ", and similar ones seldom use it"
        return Finding(event[field], None, text)

    @property
    def _noun(self) -> str:
        return " and ".join(self.entity)
