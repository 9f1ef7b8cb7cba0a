"""Fit the denoising network with torch."""

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np
import torch

from stream_detector.arrays import Floats
from stream_detector.autoencoder.network import ACTIVATIONS, Layers, Network, forward
from stream_detector.settings.training import NetworkSettings

Curve = list[tuple[int, float, float]]
Progress = Callable[[str, float], None]
"""Told the stage, and the share of it that is done."""

_BATCH, _CHECKED_ROWS = 256, 4000
_STEPS_A_ROUND, _MOST_ROUNDS = 100, 60
_LEARNING_RATE = 4e-3
_SLOWDOWNS = 3
"""The learning rate is quartered after two rounds that gain under 0.5%. The third time, training ends."""
_NOISE = (0.05, 2.0)
"""The range of the Gaussian noise's standard deviation, which is drawn log-uniformly for each row."""
_BOTTLENECK_NOISE = (0.02, 0.3)
"""A narrow code cannot copy its input anyway, and heavy noise would blur it."""
_STRESS_WEIGHT, _STRESSED_ROUNDS = 0.1, 3
"""A narrow code's loss includes `_stress` for the first rounds, which settle its layout. Later it would only
cost accuracy."""


def default_layers(width: int) -> list[int]:
    return [128, int(np.clip(2 * width, 16, 64))]


def fit_network(
    fitted: Floats, held_out: Floats, settings: NetworkSettings, seed: int, progress: Progress
) -> tuple[Network, Curve]:
    """Train a denoising autoencoder: from a row plus noise, predict the row, by mean squared error.

    Each row gets its own level of noise, so the network learns history's shape at every scale. The weights
    with the lowest held-out loss are returned.
    """
    width = fitted.shape[1]
    widths = settings.layers or default_layers(width)
    bottleneck = bool(settings.layers) and widths[-1] < width
    noise = _BOTTLENECK_NOISE if bottleneck else _NOISE
    random = torch.Generator().manual_seed(seed)
    layers = _initial_layers([width, *widths, *widths[-2::-1], width], random)
    optimiser = torch.optim.AdamW([part for layer in layers for part in layer], _LEARNING_RATE, fused=True)

    def noisy(rows: torch.Tensor) -> torch.Tensor:
        levels = torch.empty(len(rows), 1).uniform_(*map(math.log, noise), generator=random).exp()
        return rows + levels * torch.randn(rows.shape, generator=random)

    def loss(
        inputs: torch.Tensor, clean: torch.Tensor, dropout: float = 0, stress: float = 0
    ) -> torch.Tensor:
        def activate(values: torch.Tensor) -> torch.Tensor:
            active: torch.Tensor = ACTIVATIONS[settings.activation](torch, values)
            if dropout:
                active = active * (torch.rand(active.shape, generator=random) >= dropout) / (1 - dropout)
            return active

        codes, reconstructed = forward(layers, activate, inputs)
        error = torch.nn.functional.mse_loss(reconstructed, clean)
        return error + stress * _stress(codes, clean) if stress else error

    def draw(rows: Floats, count: int) -> torch.Tensor:
        return torch.from_numpy(rows)[torch.randint(len(rows), (count,), generator=random)]

    checks = [(noisy(rows), rows) for rows in (draw(fitted, _CHECKED_ROWS), draw(held_out, _CHECKED_ROWS))]
    curve: Curve = []
    best, best_loss, stalled, slowdowns = _snapshot(layers, settings), math.inf, 0, 0
    for done in range(1, _MOST_ROUNDS + 1):
        stress = _STRESS_WEIGHT if bottleneck and done <= _STRESSED_ROUNDS else 0
        for _ in range(_STEPS_A_ROUND):
            clean = draw(fitted, _BATCH)
            optimiser.zero_grad()
            torch.autograd.backward(loss(noisy(clean), clean, settings.dropout, stress))
            optimiser.step()
        with torch.no_grad():
            fitted_loss, held_out_loss = (float(loss(*check)) for check in checks)
        curve.append((done * _STEPS_A_ROUND, fitted_loss, held_out_loss))
        stalled = 0 if held_out_loss < 0.995 * best_loss else stalled + 1
        if held_out_loss < best_loss:
            best, best_loss = _snapshot(layers, settings), held_out_loss
        # Near the last round, slow down regardless, so that each lower rate still gets three rounds.
        if stalled == 2 or _MOST_ROUNDS - done <= 3 * (_SLOWDOWNS - 1 - slowdowns):
            stalled, slowdowns = 0, slowdowns + 1
            optimiser.param_groups[0]["lr"] /= 4
        progress("Fitting", max(done / _MOST_ROUNDS, slowdowns / _SLOWDOWNS))
        if slowdowns == _SLOWDOWNS:
            break
    return best, curve


def _stress(codes: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
    """The stress of multidimensional scaling: the mean of `(distance of codes - distance of rows)²`.

    The pairs are consecutive rows of the batch. Without this term a code may distort distances freely, and
    its clusters then depend on the seed.
    """
    distances = [torch.linalg.vector_norm(points.diff(dim=0), dim=1) for points in (codes, rows)]
    return torch.nn.functional.mse_loss(*distances) / rows.shape[1]


def _initial_layers(widths: list[int], random: torch.Generator) -> Layers:
    def uniform(fan_in: int, *shape: int) -> torch.Tensor:
        return ((torch.rand(shape, generator=random) * 2 - 1) / math.sqrt(fan_in)).requires_grad_()

    return [
        (uniform(inputs, inputs, outputs), uniform(inputs, outputs)) for inputs, outputs in pairwise(widths)
    ]


def _snapshot(layers: Layers, settings: NetworkSettings) -> Network:
    arrays = [(weights.detach().numpy().copy(), biases.detach().numpy().copy()) for weights, biases in layers]
    return Network(layers=arrays, activation=settings.activation)
