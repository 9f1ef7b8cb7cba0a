"""Several new values in quick succession, as when a card has changed hands."""

from typing import Self

import numpy as np

from stream_detector.arrays import Floats, Integers, Tensors
from stream_detector.compiled import compiled
from stream_detector.signals.novelty import Novelty
from stream_detector.signals.signal import Batch, Output, Signal
from stream_detector.signals.training_set import TrainingSet
from stream_detector.signals.transactions.affinity import Affinity
from stream_detector.signals.transactions.pace import Pace

_DOUBLING = 4.0
"""The recent novelty at which an event's surprises count double."""
_DECAY_PER_EVENT = 0.9
"""So that novelty fades even among events with no time between them."""


class Sprees(Signal):
    """Multiplies the earlier signals' surprises by 1 to 2, according to the entity's recent novelty.

    It is a factor and not a surprise of its own, so that an ordinary event stays ordinary amid a spree.
    Recent novelty is a sum that decays by `0.9 * exp(-gap / usual gap)` at each event.
    """

    @classmethod
    def fit(cls, history: TrainingSet) -> Self:
        return cls()

    @property
    def state(self) -> Tensors:
        return {"sprees": np.zeros((), np.float32)}

    def update(self, batch: Batch, state: Tensors, output: Output) -> None:
        outputs = batch.outputs
        novelties = np.hstack(
            [outputs[signal].surprises for signal in (Novelty, Affinity) if signal in outputs]
        )
        speedups = (
            outputs[Pace].notes["speedup"][:, 0] if Pace in outputs else np.zeros(len(novelties), np.float32)
        )
        decays = _DECAY_PER_EVENT * np.exp(-np.exp(-speedups))
        factors = _factors(novelties, decays, batch.slots, state["sprees"])
        batch.rarity_weights[:] *= factors
        for earlier in outputs.values():
            earlier.surprises[:] *= factors


@compiled
def _factors(novelties: Floats, decays: Floats, slots: Integers, sprees: Floats) -> Floats:
    factors = np.empty((len(slots), 1), np.float32)
    for row in range(len(slots)):
        recent = sprees[slots[row]] * decays[row]
        factors[row] = 1 + min(recent / _DOUBLING, 1)
        for field in range(novelties.shape[1]):
            recent += novelties[row, field]
        sprees[slots[row]] = recent
    return factors
