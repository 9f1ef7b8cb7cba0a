"""Each number against the entity's own usual value and spread."""

import numpy as np

from stream_detector.arrays import Floats, Integers, Tensors
from stream_detector.compiled import compiled
from stream_detector.features.context import Finding, spoken
from stream_detector.stored import Stored, Tensor

_MEMORY = 128
"""About how many events a habit spans."""
_CLIP = 3.0
"""An event teaches no more than one this many spreads out would."""
_SPREAD_PRIOR = 16
"""The events' worth of weight given to the spread of other entities with the same usual value."""
_ORDINARY = 2.0
_COUNT, _USUAL, _SPREAD = range(3)


class Amounts(Stored):
    """What the population is like, with an entry per number field. A spread is a mean absolute deviation.

    The scale is linear, since a logarithm would hide large amounts and make much of small ones.
    """

    centres: Tensor
    spreads: Tensor
    weights: Tensor
    """The events' worth of weight that a new entity gives to the centre: little, where entities differ."""
    floors: Tensor
    ratios: Tensor
    """An entity's spread tends to be the floor, plus the ratio times its usual value."""
    widenings: Tensor
    """How much more a first event may deviate than a later one."""

    @property
    def blank(self) -> Tensors:
        return {"amounts": np.zeros((len(self.centres), 3), np.float32)}

    def judge(self, numbers: Floats, slots: Integers, state: Tensors) -> tuple[Floats, Floats]:
        """Each number's deviation in spreads, and for each its usual value and spread, side by side."""
        deviations = np.empty(numbers.shape)
        notes = np.empty((len(numbers), 2 * len(self.centres)), np.float32)
        population = self.centres, self.spreads, self.weights, self.floors, self.ratios, self.widenings
        _judge(numbers, slots, state["amounts"], *population, deviations, notes)
        return deviations, notes

    def explain(
        self, column: int, field: str, observed: float, notes: Floats, expected: float, entity: str
    ) -> Finding:
        """`expected` is the deviation that the event's other fields would suggest."""
        usual, spread = notes[2 * column : 2 * column + 2].tolist()
        if abs(observed - usual) < _ORDINARY * spread < 2 * abs(observed - usual - expected * spread):
            fitting = usual + expected * spread
            text = f"{field} {spoken(observed)}, expected {spoken(fitting)} for such an event"
            return Finding(observed, fitting, text)
        whose = "a new" if usual == np.float32(self.centres[column]) else "this"
        return Finding(
            observed, usual, f"{field} {spoken(observed)}, usually {spoken(usual)} for {whose} {entity}"
        )


@compiled
def _judge(
    numbers: Floats,
    slots: Integers,
    habits: Floats,
    centres: Floats,
    spreads: Floats,
    weights: Floats,
    floors: Floats,
    ratios: Floats,
    widenings: Floats,
    deviations: Floats,
    notes: Floats,
) -> None:
    for row in range(len(slots)):
        slot = slots[row]
        for field in range(len(centres)):
            count, own = habits[slot, field, _COUNT], habits[slot, field, _SPREAD]
            usual = habits[slot, field, _USUAL] if count else centres[field]
            peers = floors[field] + ratios[field] * abs(usual)
            spread = (count * own + _SPREAD_PRIOR * peers) / (count + _SPREAD_PRIOR)
            youth = 1 / (count + 1)
            allowed = spread * (1 + (widenings[field] - 1) * youth * youth)
            deviation = numbers[row, field] - usual
            deviations[row, field] = deviation / allowed
            notes[row, 2 * field], notes[row, 2 * field + 1] = usual, allowed
            if np.isnan(deviation):
                continue
            most = _CLIP * (max(spread, own) + spreads[field] * youth)
            step = min(max(deviation, -most), most)
            habits[slot, field, _USUAL] = usual + step / (count + 1 + weights[field])
            # A first deviation shows how the entity differs from others, not how it varies.
            habits[slot, field, _SPREAD] = own + (abs(step) - own) * youth if count else peers
            habits[slot, field, _COUNT] = min(count + 1, _MEMORY)
