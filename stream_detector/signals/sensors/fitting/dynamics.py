"""How each series moves, learned by replaying history through the code that will follow it live."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from stream_detector.arrays import Array, Floats, Integers
from stream_detector.features.values import Values
from stream_detector.signals.sensors.context import Sensors
from stream_detector.signals.sensors.fitting.groups import Groups
from stream_detector.signals.sensors.fitting.relations import choose_partners
from stream_detector.signals.sensors.fitting.spreads import (
    correlation_time,
    forecast_gain,
    freedom,
    spread,
    switch_size,
)
from stream_detector.signals.sensors.memory import DISCORD, FIRST, LEVEL, RELATION, SHIFT, STEP

FEWEST_READINGS = 10
_RELATED_ROWS = 20_000
_AMPLE_STRETCHES = 40
"""A history with fewer independent stretches has not shown how far a channel's level can go."""
_SPREAD_DOUBT = 4
"""A variance from `n` independent stretches is widened by this over `n`."""


class _Replayed(NamedTuple):
    """One series, on all devices."""

    at: int
    rows: Integers
    views: Floats


def fit_dynamics(
    traits: Array, context: Callable[[], Sensors], sample: Values, channel_rows: list[Integers]
) -> None:
    """Fills in `traits`, which `context` is made from. Each replay rests on what the one before it taught."""
    replayed = _replay(context(), sample, channel_rows)
    for at, rows, views in replayed:
        _fit_level(traits[at], views[:, LEVEL])
        traits[at]["switch"] = switch_size(views[:, LEVEL], sample.entities[rows])
    _fit_relations(traits, replayed, sample, channel_rows)

    for at, _, views in _replay(context(), sample, channel_rows):
        spreads = traits[at]["spreads"]
        spreads[[RELATION, DISCORD]], spreads[STEP] = spread(views[:, RELATION]), spread(views[:, STEP])
        traits[at]["usual_step"] = abs(views[:, STEP]).clip(max=4 * spreads[STEP]).mean()

    for at, _, views in _replay(context(), sample, channel_rows):
        _fit_views(traits[at], views)


def _replay(context: Sensors, sample: Values, channel_rows: list[Integers]) -> list[_Replayed]:
    """The series that have enough readings."""
    devices, channels = Groups(sample.entities), np.full(len(sample.entities), -1, np.int32)
    for channel, rows in enumerate(channel_rows):
        channels[rows] = channel
    state = {
        name: np.zeros((len(devices.sizes), *row.shape), row.dtype) for name, row in context.state.items()
    }
    readings = context.follow(sample, channels, devices.of.astype(np.int32), state)
    replayed = []
    for channel, rows in enumerate(channel_rows):
        for column, its in enumerate(readings.T):
            usable = rows[~np.isnan(its["value"][rows]) & (its["settled"][rows] > 0)]
            if len(usable) >= FEWEST_READINGS:
                replayed.append(_Replayed(channel * readings.shape[1] + column, usable, its["views"][usable]))
    return replayed


def _fit_level(trait: Array, levels: Floats) -> None:
    trait["spreads"][:FIRST] = spread(levels)
    levels = _tamed(levels, trait["spreads"][LEVEL])
    trait["gain"], trait["correlation_times"][:FIRST] = forecast_gain(levels), correlation_time(levels)
    trait["wander"] /= np.sqrt(_caution(trait, len(levels)))  # no faster than it must, to absorb fewer faults


def _fit_relations(
    traits: Array, replayed: list[_Replayed], sample: Values, channel_rows: list[Integers]
) -> None:
    """From the levels that each channel's events would find their device's other series at."""
    width = sample.numbers.shape[1]
    levels = [_tamed(views[:, LEVEL], traits["spreads"][at, LEVEL]) for at, _, views in replayed]
    for channel, rows in enumerate(channel_rows):
        rows = rows[:: len(rows) // _RELATED_ROWS + 1]
        held = np.zeros((len(rows), len(traits)), np.float32)
        for (at, theirs, _), level in zip(replayed, levels, strict=True):
            latest = theirs.searchsorted(rows, "right") - 1
            fresh = (latest >= 0) & (rows - theirs[latest] < traits["fresh_for"][at])
            held[:, at] = level[latest] * (fresh & (sample.entities[theirs[latest]] == sample.entities[rows]))
        products = (held.T @ held).astype(np.float64) / max(len(rows), 1)
        sizes = np.sqrt(products.diagonal()).clip(min=1e-9)
        likeness = (products / np.outer(sizes, sizes))[:, channel * width : (channel + 1) * width] ** 2
        for at, its_rows, _ in replayed:
            if at // width == channel:
                traits["originality"][at] = 1 / max(likeness[at].sum(), 1)
                stretches = len(its_rows) / traits["correlation_times"][at, LEVEL]
                partners, weights = choose_partners(products, at, stretches)
                traits["partners"][at, : len(partners)] = partners
                traits["weights"][at, : len(partners)] = weights


def _fit_views(trait: Array, views: Floats) -> None:
    for view, values in enumerate(np.ascontiguousarray(views.T[:FIRST])):
        trait["spreads"][view] = spread(values)
        trait["correlation_times"][view] = correlation_time(_tamed(values, trait["spreads"][view]))
        trait["freedoms"][view] = freedom(values, len(values) / trait["correlation_times"][view])
    caution = _caution(trait, len(views))
    trait["cautions"][[LEVEL, RELATION, SHIFT, DISCORD]] = caution
    trait["cautions"] += _SPREAD_DOUBT * trait["correlation_times"] / len(views)
    trait["level_share"] = 0 if trait["wander"] else 1 if np.isfinite(trait["switch"]) else 1 / caution


def _caution(trait: Array, readings: int) -> float:
    return float(1 + (_AMPLE_STRETCHES * trait["correlation_times"][LEVEL] / readings) ** 2)


def _tamed(values: Floats, usual: float) -> Floats:
    return values.clip(-4 * usual, 4 * usual)
