"""Learn item and entity embeddings with torch."""

import math

import numpy as np
import torch
from torch.nn.functional import embedding, softplus

from stream_detector.features.transactions.affinity import RECENT, Affinity, short
from trainer.recommendations.visits import Visits

_WIDTH = 48
_SIGNS = torch.tensor([-1.0] + [1.0] * (_WIDTH - 1))
"""With likeness alone, many groups could not all shun each other. One dimension counts against."""
_SHRINKING = 0.75
"""An entity's embedding is the sum of its items', over their number to this power: more items, more trust."""
_BATCH, _EPOCHS, _FEWEST_STEPS, _MOST_STEPS = 2048, 6, 300, 1500
_LEARNING_RATE, _DECAY = 0.02, 0.5
_PRIOR = 0.5
"""The pull of each embedding towards 0. It is the same for all, so an item needs visits to mean anything."""
_DECOYS, _DECOYS_A_VISIT = 128, 8


def fit_affinity(visits: Visits, field: str, seed: int) -> Affinity:
    """By telling each visit from decoys drawn by popularity, which makes a product of embeddings a log lift.

    This is noise-contrastive estimation. A visit is predicted from the entity's other items, and again with
    its latest ones added, which in a shop are the rest of the basket.
    """
    random, sizes = np.random.default_rng(seed), visits.sizes
    start = random.normal(0, 0.05, (len(visits.items), _WIDTH)).astype(np.float32)
    table, recent = torch.from_numpy(start).requires_grad_(), torch.zeros(RECENT, requires_grad=True)
    total = max(len(visits.visited), 1)
    optimiser = torch.optim.AdamW([table, recent], _LEARNING_RATE, weight_decay=_DECAY, fused=True)
    steps = int(np.clip(_EPOCHS * total / _BATCH, _FEWEST_STEPS, _MOST_STEPS)) if len(sizes) else 0
    for step in range(steps):
        chosen = random.choice(len(sizes), math.ceil(len(sizes) * min(_BATCH / total, 1)), replace=False)
        owners = np.repeat(np.arange(len(chosen)), sizes[chosen])
        ages = np.arange(len(owners)) - owners.searchsorted(owners)
        rows = np.append(visits.starts[chosen][owners] + ages, random.integers(total, size=_DECOYS))
        drawn = embedding(torch.from_numpy(visits.visited[rows]), table)
        real, decoys = drawn[:-_DECOYS], drawn[-_DECOYS:]

        lasting = _others(real, torch.from_numpy(owners)) * _SIGNS
        lately = lasting.detach() + sum(
            real.roll(back + 1, 0) * (recent[back] * torch.from_numpy(ages > back))[:, None]
            for back in range(RECENT)
        )
        optimiser.zero_grad()
        prior = _PRIOR / total * table.square().sum()
        torch.autograd.backward(_loss(lasting, real, decoys) + _loss(lately, real, decoys) + prior)
        optimiser.param_groups[0]["lr"] = _LEARNING_RATE * min(2 * (1 - step / steps), 1)
        optimiser.step()

    items = table.detach().numpy()
    return Affinity(
        field=field,
        items=short(visits.items.to_numpy()),
        item_embeddings=items,
        entities=visits.entities.to_numpy(writable=True),
        entity_embeddings=(visits.matrix @ items * _SIGNS.numpy() / sizes[:, None] ** _SHRINKING).astype(
            np.float32
        ),
        recent_weights=recent.detach().numpy(),
    )


def _others(items: torch.Tensor, owners: torch.Tensor) -> torch.Tensor:
    """For each visit, the embedding that its entity would have without it."""
    sizes = owners.bincount()
    sums = items.new_zeros(len(sizes), _WIDTH).index_add(0, owners, items)
    return (sums.index_select(0, owners) - items) / (sizes[owners, None] - 1).clamp(min=1) ** _SHRINKING


def _loss(tastes: torch.Tensor, real: torch.Tensor, decoys: torch.Tensor) -> torch.Tensor:
    odds = math.log(_DECOYS_A_VISIT)
    missed = softplus(odds - (tastes * real).sum(dim=1)).mean()
    fooled = softplus(tastes @ decoys.T - odds).mean()
    return missed + _DECOYS_A_VISIT * fooled
