"""Whether an item that is new to an entity is one that similar entities use."""

from functools import cached_property

import numpy as np

from stream_detector.arrays import Array, Floats, Hashes, Integers, Tensors
from stream_detector.compiled import compiled
from stream_detector.features.hashing import MISSING
from stream_detector.features.index import ABSENT, find, new_index
from stream_detector.signals.novelty import Novelty
from stream_detector.signals.signal import Batch, Event, Finding, Output, Signal
from stream_detector.signals.training_set import TrainingSet
from stream_detector.signals.wording import category_text
from stream_detector.stored import Tensor

RECENT = 4
"""How many of an entity's latest new items are added to its embedding."""
_BASE_SURPRISE = 6.0
"""Added to a new item's novelty, so that an unlikely item stands out even where new items are routine."""


class Affinity(Signal):
    """Collaborative filtering by embeddings. It takes over from `Novelty` where it knows the item and entity.

    An item's lift is the log of how much likelier it is for this entity than for an average one. That is the
    dot product of their embeddings. The surprise is `(novelty + 6) * log(1 + exp(-lift))`, which is nearly 0
    for an item that similar entities favour.
    """

    NOTES = np.dtype([("lift", "f4")])

    field: str
    entity: str
    column: int
    """The field's position among the categories."""
    items: Tensor
    """Their `short` hashes."""
    item_embeddings: Tensor
    entities: Tensor
    entity_embeddings: Tensor
    signs: Tensor
    """Of each dimension in the dot product. One is negative, which lowers every lift alike: with positive
    terms alone, many groups of entities could not all have a negative lift for each other's items."""
    recent_weights: Tensor
    """Of the entity's latest new items, the latest first."""

    @classmethod
    def fit(cls, history: TrainingSet) -> "Affinity | None":
        return history.networks.fit_embeddings(history.roles.item) if history.roles.item else None

    @property
    def surprise_fields(self) -> list[str]:
        return [self.field]

    @property
    def state(self) -> Tensors:
        """It holds items' hashes and not their embeddings, so it stays valid after retraining."""
        return {"recent_items": np.zeros(RECENT, np.uint32)}

    def update(self, batch: Batch, state: Tensors, output: Output) -> None:
        novelty, items = batch.outputs[Novelty], batch.values.categories[:, self.column]
        new = np.flatnonzero((novelty.notes["visits"][:, self.column] == 0) & (items != MISSING))
        latest = _remember(short(items[new]), batch.slots[new], state["recent_items"])
        lifts = _lifts(
            find(self._entity_index, self.entities, batch.values.entities[new]),
            find(self._item_index, self.items, latest.ravel()).reshape(latest.shape),
            self.entity_embeddings,
            self.item_embeddings,
            self.signs,
            self.recent_weights,
        )
        rows, lifts = new[~np.isnan(lifts)], lifts[~np.isnan(lifts)]
        output.notes["lift"][rows, 0] = lifts
        output.surprises[rows, 0] = (novelty.surprises[rows, self.column] + _BASE_SURPRISE) * np.logaddexp(
            0, -lifts
        )
        # The lift replaces the item's novelty and rarity: a niche shop is ordinary for its own customers.
        novelty.surprises[rows, self.column] = batch.rarity_weights[rows, self.column] = 0

    def explain(self, column: int, event: Event, notes: Array, expected: float | None) -> Finding:
        text = f"{self.field} {category_text(event[self.field])} is new for this {self.entity}"
        return Finding(
            event[self.field], None, text + (", and similar ones seldom use it" if notes["lift"] < 0 else "")
        )

    @cached_property
    def _entity_index(self) -> Integers:
        return new_index(self.entities, len(self.entities))

    @cached_property
    def _item_index(self) -> Integers:
        return new_index(self.items, len(self.items))


def short(hashes: Hashes) -> Hashes:
    """Small enough for the state's 32 bits, and never 0, which marks an empty place."""
    return (hashes >> np.uint64(32)).clip(min=1)


@compiled
def _remember(items: Hashes, slots: Integers, recent: Integers) -> Hashes:
    """Add each item to its entity's recent ones. Returns the item, followed by those before it."""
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
    entity_embeddings: Floats,
    item_embeddings: Floats,
    signs: Floats,
    weights: Floats,
) -> Floats:
    """NaN where history lacks the item, or both the entity and its recent items."""
    lifts, embedding = np.full(len(entities), np.nan, np.float32), np.empty_like(signs)
    for row in range(len(entities)):
        item, known = latest[row, 0], entities[row] != ABSENT
        if item == ABSENT:
            continue
        embedding[:] = 0
        if known:
            _add(embedding, np.float32(1), entity_embeddings[entities[row]])
        for place in range(RECENT):
            if latest[row, place + 1] != ABSENT:
                _add(embedding, weights[place], item_embeddings[latest[row, place + 1]])
                known = True
        if known:
            lift = np.float32(0)
            for column in range(len(signs)):
                lift += signs[column] * embedding[column] * item_embeddings[item, column]
            lifts[row] = lift
    return lifts


@compiled
def _add(total: Floats, weight: np.float32, embedding: Floats) -> None:
    for column in range(len(total)):
        total[column] += weight * embedding[column]
