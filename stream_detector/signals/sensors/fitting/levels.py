"""Where each device's readings of one channel lie, how widely, and whether they stay there."""

from dataclasses import dataclass

import numpy as np

from stream_detector.arrays import Floats
from stream_detector.signals.sensors.fitting.groups import Groups
from stream_detector.signals.sensors.fitting.seasons import fit_season

_BLOCKS = 16
_WANDERING_SHARE, _WANDERING_LIKENESS = 0.2, 0.4
_WANDER = 1.0
_SCALE_PATIENCE = 10.0


@dataclass(frozen=True)
class Levels:
    offsets: Floats
    scales: Floats
    """One of each per device."""
    season: Floats
    """In units of the scale."""
    traits: dict[str, float]
    fleet_spread: float
    """Of all devices' readings together."""


def fit_levels(devices: Groups, readings: Floats, seconds: Floats, phases: Floats, thinning: float) -> Levels:
    """`thinning` is how many of history's readings each of these stands for."""
    medians = devices.quantiles(readings, 0.5)
    deviations = _tamed(devices, readings - medians[devices.of])
    scales = _scales(devices, deviations, medians)[devices.of]
    season = fit_season(devices, deviations / scales, seconds, phases)
    deviations = deviations - scales * np.interp(
        phases, np.arange(len(season)) / len(season), season, period=1
    )

    offsets, final_scales = medians + devices.means(deviations), _scales(devices, deviations, medians)
    differ = np.ptp(final_scales) > 0
    wanders = _wanders(devices, devices.centred(deviations) / final_scales[devices.of])
    traits = {
        "offset": offsets.mean(),
        "scale": np.quantile(final_scales, 0.9, method="higher"),
        "scale_patience": _SCALE_PATIENCE * differ,
        "wander": min(_WANDER / (thinning * np.mean(devices.sizes[devices.of])), 0.2) * wanders,
    }
    season = season * np.median(scales / final_scales[devices.of])
    return Levels(offsets, final_scales, season, traits, np.sqrt(offsets.var() + np.mean(scales**2)))


def _tamed(devices: Groups, deviations: Floats) -> Floats:
    """So that a few junk values decide nothing."""
    limits = 2 * devices.quantiles(abs(deviations), 0.99)
    rare = abs(deviations[deviations != 0])
    limits = np.where(limits > 0, limits, np.median(rare) if len(rare) else 0)[devices.of]
    return deviations.clip(-limits, limits)


def _scales(devices: Groups, deviations: Floats, medians: Floats) -> Floats:
    """Devices share a scale, but for as much of their differences as repeats in both halves of history."""
    squares = devices.centred(deviations) ** 2
    if not (shared := squares.sum() / max(len(squares) - len(devices.sizes), 1)) > 1e-24 * np.mean(
        medians**2
    ):
        return np.full(len(medians), abs(medians).max() or 1.0)
    later = devices.ordinals() >= devices.sizes[devices.of] / 2
    halves = np.log([devices.means(squares * half) + 1e-9 * shared for half in (later, ~later)])
    logs = np.log(devices.means(squares) + 1e-9 * shared)
    usable = (devices.sizes >= _BLOCKS) & (logs > np.log(2e-9 * shared))
    if usable.sum() < 2:
        return np.full(len(medians), np.sqrt(shared))
    chance = np.median((halves[0] - halves[1])[usable] ** 2) / 2
    trust = 1 - 2 * chance / max(logs[usable].var(ddof=1), 1e-9)
    if trust < 0.5:
        return np.full(len(medians), np.sqrt(shared))
    usual = logs[usable].mean()
    logs = np.where(
        usable,
        logs + (1 - trust) * (usual - logs).clip(-2 * chance**0.5, 2 * chance**0.5),
        np.quantile(logs[usable], 0.9),
    )
    return np.asarray(np.exp(logs / 2))


def _wanders(devices: Groups, levels: Floats) -> bool:
    """Whether the slowest movements are large and persist, so that history shows no level to return to."""
    blocks = devices.parts(_BLOCKS)
    means, owners = blocks.means(levels), blocks.keys // _BLOCKS
    slow = np.mean(means**2)
    likeness = np.mean(means[1:] * means[:-1] * (owners[1:] == owners[:-1]))
    return bool(slow > _WANDERING_SHARE * np.mean(levels**2) and likeness > _WANDERING_LIKENESS * slow)
