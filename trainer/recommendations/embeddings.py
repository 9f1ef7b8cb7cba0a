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
"""See `Affinity.signs`."""
_COUNT_POWER = 0.75
"""An entity's embedding is `sum of its items' embeddings / count ** 0.75`. Unlike a mean, that grows with the
evidence."""
_EPOCHS, _STEPS, _BATCH = 6, (300, 600), (2048, 6144)
"""Training aims at 6 epochs, within these limits on the number of steps and on the visits in a step."""
_LEARNING_RATE, _WEIGHT_DECAY = 0.02, 0.5
_PRIOR_PRECISION = 1.0
"""Of a Gaussian prior that pulls each item's embedding towards the shared one, unless it has many visits."""
_NEGATIVES, _NEGATIVES_PER_VISIT = 128, 8
"""A step's visits share 128 negative samples, which are weighted to count as 8 for each visit."""


def fit_affinity(visits: Visits, field: str, history: TrainingSet) -> Affinity:
    """Noise-contrastive estimation: learn to tell each visited item from items drawn by popularity.

    The dot product of two embeddings then estimates the lift, `log(P(item | entity) / P(item))`. Each visit
    is predicted twice: from the entity's other items, and with its latest ones added, which in a shop are the
    rest of the basket.
    """
    random, total = np.random.default_rng(history.seed), max(len(visits.visited), 1)
    start = random.normal(0, 0.05, (len(visits.items), _WIDTH)).astype(np.float32)
    table = torch.from_numpy(start).requires_grad_()
    shared, recent = (0.3 * torch.eye(_WIDTH)[0]).requires_grad_(), torch.zeros(RECENT, requires_grad=True)
    optimiser = torch.optim.AdamW(
        [table, shared, recent], _LEARNING_RATE, weight_decay=_WEIGHT_DECAY, fused=True
    )
    gradient = torch.empty_like(table)
    steps = int(np.clip(_EPOCHS * total / _BATCH[0], *_STEPS)) if len(visits.visited) else 0
    for step in range(steps):
        rows, owners = _draw(visits, np.clip(_EPOCHS * total / steps, *_BATCH) / total, random)
        items = visits.visited[np.append(rows, random.integers(total, size=_NEGATIVES))]
        drawn = embedding(torch.from_numpy(items), table, sparse=True) + shared
        real, negatives = drawn[:-_NEGATIVES], drawn[-_NEGATIVES:]

        long_term = _leave_one_out(real, torch.from_numpy(owners))
        with_latest = long_term.detach() + _latest(real, owners, recent)
        optimiser.zero_grad()
        # Start from the prior's gradient. The buffer is reused, since the table is large.
        table.grad = torch.mul(table.detach(), _PRIOR_PRECISION / total, out=gradient)
        torch.autograd.backward(_loss(long_term, real, negatives) + _loss(with_latest, real, negatives))
        optimiser.param_groups[0]["lr"] = _LEARNING_RATE * min(2 * (1 - step / steps), 1)
        optimiser.step()

    learned = (table + shared).detach().numpy()
    entity_embeddings = visits.matrix @ learned / visits.sizes[:, None] ** _COUNT_POWER
    return Affinity(
        field=field,
        entity=history.entity_noun,
        column=history.categories.index(field),
        items=short(visits.items.to_numpy()),
        item_embeddings=learned,
        entities=visits.entities.to_numpy(writable=True),
        entity_embeddings=entity_embeddings.astype(np.float32),
        signs=_SIGNS.numpy(),
        recent_weights=recent.detach().numpy(),
    )


def _draw(visits: Visits, share: float, random: np.random.Generator) -> tuple[Integers, Integers]:
    """All the visits of a random share of the entities, and each visit's position among those entities."""
    chosen = random.choice(len(visits.entities), math.ceil(len(visits.entities) * min(share, 1)), False)
    owners = np.repeat(np.arange(len(chosen)), visits.sizes[chosen])
    return visits.starts[chosen][owners] + events_before(owners), owners


def _latest(items: torch.Tensor, owners: Integers, weights: torch.Tensor) -> torch.Tensor:
    """For each visit, the weighted sum of those just before it."""
    before, total = torch.from_numpy(events_before(owners)), torch.zeros_like(items)
    for back, weight in enumerate(weights, 1):
        total = total + items.roll(back, 0) * (weight * (before >= back))[:, None]
    return total


def _leave_one_out(items: torch.Tensor, owners: torch.Tensor) -> torch.Tensor:
    """For each visit, the embedding that its entity would have without it."""
    sizes = owners.bincount()
    sums = items.new_zeros(len(sizes), _WIDTH).index_add(0, owners, items)
    return (sums.index_select(0, owners) - items) / (sizes[owners, None] - 1).clamp(min=1) ** _COUNT_POWER


def _loss(entities: torch.Tensor, real: torch.Tensor, negatives: torch.Tensor) -> torch.Tensor:
    """The logistic loss of classifying items as visited or sampled, with the logit `lift - log(8)`."""
    entities, log_odds = entities * _SIGNS, math.log(_NEGATIVES_PER_VISIT)
    on_real = softplus(log_odds - (entities * real).sum(dim=1)).mean()
    on_negatives = softplus(entities @ negatives.T - log_odds).mean()
    return on_real + _NEGATIVES_PER_VISIT * on_negatives
