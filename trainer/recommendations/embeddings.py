"""Learn item and entity embeddings with torch."""

import math

import numpy as np
import torch
from torch.nn.functional import embedding, softplus

from stream_detector.arrays import Integers
from stream_detector.signals.training_set import TrainingSet, events_before
from stream_detector.signals.transactions.affinity import RECENT, Affinity, short
from trainer.recommendations.visits import Visits

_WIDTH = 48
_SIGNS = torch.tensor([-1.0] + [1.0] * (_WIDTH - 1))
_SHRINKING = 0.75
"""An entity's embedding is the sum of its items', over their number to this power: more items, more trust."""
_EPOCHS, _STEPS, _BATCH = 6, (300, 600), (2048, 6144)
"""The epochs aimed at, within the fewest and most steps, and visits in a step."""
_LEARNING_RATE, _DECAY = 0.02, 0.5
_PRIOR = 1.0
"""The pull of each embedding towards the shared one, so that an item needs visits to mean anything."""
_DECOYS, _DECOYS_A_VISIT = 128, 8


def fit_affinity(visits: Visits, field: str, history: TrainingSet) -> Affinity:
    """By telling each visit from decoys drawn by popularity, which makes a product of embeddings a log lift.

    This is noise-contrastive estimation. A visit is predicted from the entity's other items, and again with
    its latest ones added, which in a shop are the rest of the basket.
    """
    random, total = np.random.default_rng(history.seed), max(len(visits.visited), 1)
    start = random.normal(0, 0.05, (len(visits.items), _WIDTH)).astype(np.float32)
    table = torch.from_numpy(start).requires_grad_()
    shared, recent = (0.3 * torch.eye(_WIDTH)[0]).requires_grad_(), torch.zeros(RECENT, requires_grad=True)
    optimiser = torch.optim.AdamW([table, shared, recent], _LEARNING_RATE, weight_decay=_DECAY, fused=True)
    gradient = torch.empty_like(table)
    steps = int(np.clip(_EPOCHS * total / _BATCH[0], *_STEPS)) if len(visits.visited) else 0
    for step in range(steps):
        rows, owners = _draw(visits, np.clip(_EPOCHS * total / steps, *_BATCH) / total, random)
        items = visits.visited[np.append(rows, random.integers(total, size=_DECOYS))]
        drawn = embedding(torch.from_numpy(items), table, sparse=True) + shared
        real, decoys = drawn[:-_DECOYS], drawn[-_DECOYS:]

        lasting = _others(real, torch.from_numpy(owners))
        lately = lasting.detach() + _latest(real, owners, recent)
        optimiser.zero_grad()
        table.grad = torch.mul(table.detach(), _PRIOR / total, out=gradient)  # in place: the table is large
        torch.autograd.backward(_loss(lasting, real, decoys) + _loss(lately, real, decoys))
        optimiser.param_groups[0]["lr"] = _LEARNING_RATE * min(2 * (1 - step / steps), 1)
        optimiser.step()

    learned = (table + shared).detach().numpy()
    return Affinity(
        field=field,
        entity=history.entity_noun,
        column=history.categories.index(field),
        items=short(visits.items.to_numpy()),
        item_embeddings=learned,
        entities=visits.entities.to_numpy(writable=True),
        entity_embeddings=(visits.matrix @ learned / visits.sizes[:, None] ** _SHRINKING).astype(np.float32),
        signs=_SIGNS.numpy(),
        recent_weights=recent.detach().numpy(),
    )


def _draw(visits: Visits, share: float, random: np.random.Generator) -> tuple[Integers, Integers]:
    """All the visits of a share of the entities, and whose each is, counting from 0."""
    chosen = random.choice(len(visits.entities), math.ceil(len(visits.entities) * min(share, 1)), False)
    owners = np.repeat(np.arange(len(chosen)), visits.sizes[chosen])
    return visits.starts[chosen][owners] + events_before(owners), owners


def _latest(items: torch.Tensor, owners: Integers, weights: torch.Tensor) -> torch.Tensor:
    """For each visit, the weighted sum of those just before it."""
    before, total = torch.from_numpy(events_before(owners)), torch.zeros_like(items)
    for back, weight in enumerate(weights, 1):
        total = total + items.roll(back, 0) * (weight * (before >= back))[:, None]
    return total


def _others(items: torch.Tensor, owners: torch.Tensor) -> torch.Tensor:
    """For each visit, the embedding that its entity would have without it."""
    sizes = owners.bincount()
    sums = items.new_zeros(len(sizes), _WIDTH).index_add(0, owners, items)
    return (sums.index_select(0, owners) - items) / (sizes[owners, None] - 1).clamp(min=1) ** _SHRINKING


def _loss(tastes: torch.Tensor, real: torch.Tensor, decoys: torch.Tensor) -> torch.Tensor:
    tastes, odds = tastes * _SIGNS, math.log(_DECOYS_A_VISIT)
    missed = softplus(odds - (tastes * real).sum(dim=1)).mean()
    fooled = softplus(tastes @ decoys.T - odds).mean()
    return missed + _DECOYS_A_VISIT * fooled
