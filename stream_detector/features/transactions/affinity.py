"""Whether an item that is new to an entity is one that similar entities use."""

from functools import cached_property

import numpy as np

from stream_detector.arrays import Flags, Floats, Hashes, Integers, Tensors
from stream_detector.compiled import compiled
from stream_detector.features.hashing import MISSING
from stream_detector.features.index import ABSENT, find, new_index
from stream_detector.stored import Stored, Tensor

RECENT = 4
"""How many of an entity's latest new items add to its taste."""
_LEAST_STAKE = 6.0
"""Where new items are routine, and so no surprise in themselves, the wrong one still is."""


class Affinity(Stored):
    """An item's lift is the log of how much likelier it is for this entity than for any other.

    It is the product of the item's embedding and the entity's taste: its embedding from history, plus those
    of its latest new items. The state names those items, so it outlives a retraining.
    """

    field: str
    items: Tensor
    """Their `short` hashes."""
    item_embeddings: Tensor
    entities: Tensor
    entity_embeddings: Tensor
    signs: Tensor
    """Of each dimension in a product. One counts against, or many groups could not all shun each other."""
    recent_weights: Tensor
    """The latest first."""

    @property
    def blank(self) -> Tensors:
        return {"recent_items": np.zeros(RECENT, np.uint32)}

    def judge(self, entities: Hashes, items: Hashes, new: Flags, slots: Integers, state: Tensors) -> Floats:
        """Each new item's lift. It is NaN for other events, and where the item or the taste is unknown."""
        rows = np.flatnonzero(new & (items != MISSING))
        latest = _remember(short(items[rows]), slots[rows], state["recent_items"])
        lifts = np.full(len(items), np.nan, np.float32)
        lifts[rows] = _lifts(
            find(self._entity_index, self.entities, entities[rows]),
            find(self._item_index, self.items, latest.ravel()).reshape(latest.shape),
            self.entity_embeddings,
            self.item_embeddings,
            self.signs,
            self.recent_weights,
        )
        return lifts

    @cached_property
    def _entity_index(self) -> Integers:
        return new_index(self.entities, len(self.entities))

    @cached_property
    def _item_index(self) -> Integers:
        return new_index(self.items, len(self.items))


def weighed(novelties: Floats, lifts: Floats) -> Floats:
    """A new item's surprise, times minus the log of the chance that taste chose it and not luck."""
    surprises: Floats = (novelties + _LEAST_STAKE) * np.logaddexp(0, -lifts)
    return surprises


def short(hashes: Hashes) -> Hashes:
    """Small enough for the state's 32 bits, and never 0, which is an empty place."""
    return (hashes >> np.uint64(32)).clip(min=1)


@compiled
def _remember(items: Hashes, slots: Integers, recent: Integers) -> Hashes:
    """Each event's item, followed by the entity's recent ones."""
    latest = np.empty((len(slots), 1 + RECENT), np.uint64)
    for row in range(len(slots)):
        latest[row, 0] = items[row]
        for place in range(RECENT):
            latest[row, place + 1] = recent[slots[row], place]
            recent[slots[row], place] = latest[row, place]
    return latest


@compiled
def _lifts(
    entities: Integers,
    latest: Integers,
    of_entities: Floats,
    of_items: Floats,
    signs: Floats,
    weights: Floats,
) -> Floats:
    lifts, taste = np.full(len(entities), np.nan, np.float32), np.empty_like(signs)
    for row in range(len(entities)):
        item, known = latest[row, 0], entities[row] != ABSENT
        if item == ABSENT:
            continue
        taste[:] = 0
        if known:
            _add(taste, np.float32(1), of_entities[entities[row]])
        for place in range(RECENT):
            if latest[row, place + 1] != ABSENT:
                _add(taste, weights[place], of_items[latest[row, place + 1]])
                known = True
        if known:
            lift = np.float32(0)
            for column in range(len(signs)):
                lift += signs[column] * taste[column] * of_items[item, column]
            lifts[row] = lift
    return lifts


@compiled
def _add(taste: Floats, weight: np.float32, embedding: Floats) -> None:
    for column in range(len(taste)):
        taste[column] += weight * embedding[column]
