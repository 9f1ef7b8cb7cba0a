"""A fleet of pumps. Each pump's channels follow its load, which follows the day."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from stream_detector.arrays import Floats
from stream_detector.simulation.population import DAY, numbered, trait

INTERVAL = 300  # seconds between readings
CHANNELS = {
    "temperature": (60.0, 4.0, 3.0, 0.3),
    "pressure": (5.0, 0.4, 0.5, 0.04),
    "flow": (120.0, 8.0, 15.0, 1.2),
    "current": (14.0, 1.0, 1.6, 0.15),
    "vibration": (2.5, 0.3, 0.25, 0.05),
}
"""The usual level, its spread among pumps, its change with load, and its noise."""
FAULTS = {"spike": 1, "level_shift": 15, "drift": 30, "stuck": 25, "disagreement": 20}
"""How many readings each kind of fault lasts."""

_LEVELS, _SPREADS, _GAINS, _NOISES = np.array(list(CHANNELS.values())).T
_FAULT_ORDER = (0, 1, 2, 0, 3, 4)  # positions in FAULTS; spikes are short, so they come twice
_AUTOCORRELATION, _WANDER = 0.95, 0.4
"""Load is a daily cosine plus an AR(1) process, x[t] = 0.95 x[t - 1] + noise, of standard deviation 0.4."""
_BATCH_READINGS = 10_000


@dataclass
class _Fault:
    kind: int
    pump: int
    channel: int
    first_step: int
    """Counted from the start of the current batch, so negative once the fault is under way."""
    size: float
    held: float = math.nan


class Pumps:
    def __init__(self, count: int | None) -> None:
        self._count = count or 20
        shape = (self._count, len(CHANNELS))
        self._levels = _LEVELS + _SPREADS * trait("level").normal(size=shape)
        self._gains = _GAINS * trait("gain").uniform(0.9, 1.1, shape)
        self._delays = np.arange(self._count) * (INTERVAL / self._count)

    def span(self, events: int) -> float:
        return math.ceil(events / self._count) * INTERVAL

    def batches(self, start: float, anomalies: float, random: np.random.Generator) -> Iterator[pl.DataFrame]:
        steps = max(_BATCH_READINGS // self._count, 1)
        pumps = numbered("pump-", np.tile(np.arange(self._count), steps))
        wander = random.normal(0, _WANDER, self._count)
        faults: list[_Fault] = []
        while True:
            times = start + INTERVAL * np.arange(steps)[:, None] + self._delays
            load = random.normal(0, _WANDER * np.sqrt(1 - _AUTOCORRELATION**2), times.shape)
            for step in load:
                step += _AUTOCORRELATION * wander
                wander = step
            load = load + np.cos((times / DAY - 14 / 24) * 2 * np.pi)
            noise = _NOISES * random.normal(size=(*load.shape, len(CHANNELS)))
            readings = self._levels + self._gains * load[..., None] + noise
            kinds = np.zeros(times.shape, int)
            faults += self._new_faults(steps, anomalies, random)
            for fault in faults:
                during = _apply(fault, readings[:, fault.pump, fault.channel], load[:, fault.pump])
                kinds[during, fault.pump] = fault.kind + 1
                fault.first_step -= steps
            faults = [fault for fault in faults if -fault.first_step < max(FAULTS.values())]
            channels = dict(zip(CHANNELS, readings.round(3).reshape(-1, len(CHANNELS)).T, strict=True))
            labels = pl.Series([None, *FAULTS]).gather(kinds.ravel())
            yield pl.DataFrame({"time": times.ravel(), "device": pumps, **channels, "anomaly_kind": labels})
            start += steps * INTERVAL

    def _new_faults(self, steps: int, anomalies: float, random: np.random.Generator) -> list[_Fault]:
        readings = -np.log1p(-anomalies) * steps * self._count  # more than the share, as faults may overlap
        count = int(readings / np.take(list(FAULTS.values()), _FAULT_ORDER).mean() + random.random())
        # Kinds take turns and starts are spread out, so that a short run has its share of each.
        kinds = np.take(_FAULT_ORDER, np.arange(count) + random.integers(len(_FAULT_ORDER)), mode="wrap")
        starts = ((np.arange(count) + random.random(count)) * steps / max(count, 1)).astype(int)
        places = random.integers((self._count, len(CHANNELS)), size=(count, 2))
        sizes = random.choice((-1, 1), count) * random.uniform(10, 20, count)
        return [
            _Fault(kind, pump, channel, start, size)
            for kind, (pump, channel), start, size in zip(kinds, places, starts, sizes, strict=True)
        ]


def _apply(fault: _Fault, series: Floats, load: Floats) -> slice:
    """Change the part of one channel's series that the fault covers, and return that part."""
    name, length = list(FAULTS.items())[fault.kind]
    first, end = np.clip((fault.first_step, fault.first_step + length), 0, len(series))
    during, noise = slice(first, end), _NOISES[fault.channel]
    if first == end:
        return during
    starts_here = fault.first_step >= 0
    match name:
        case "spike":
            series[during] += 2 * fault.size * noise
        case "level_shift":
            series[during] += fault.size * noise
        case "drift":
            series[during] += (
                1.5 * fault.size * noise * (np.arange(first, end) - fault.first_step + 1) / length
            )
        case "stuck":
            fault.held = float(series[first]) if starts_here else fault.held
            series[during] = fault.held
        case _:  # a value that is usual for this channel, but at another load
            fault.held = -float(np.sign(load[first])) if starts_here else fault.held
            series[during] += _GAINS[fault.channel] * (fault.held - load[during])
    return during
