"""Two bounded samples of history. For a history that fits, both are all of it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from stream_detector.arrays import Flags, Floats, Hashes, Integers
from stream_detector.features.hashing import hash_entities, hash_text
from stream_detector.features.observer import number_matrix
from stream_detector.features.sensors.week import week_shares
from trainer.history import History

_MOST_ROWS, _MOST_CELLS = 400_000, 3_000_000
_FEWEST_DEVICES = 20


@dataclass(frozen=True)
class Sample:
    """A row per event. Each device's events are together and in order."""

    columns: pl.DataFrame
    places: Integers
    """In history."""
    devices: Hashes
    channels: Hashes
    seconds: Floats
    """NaN where there is no time."""
    phases: Floats
    """Shares of the week."""
    numbers: Floats

    def rows_of(self, channels: Hashes) -> list[Integers]:
        return [np.flatnonzero(self.channels == channel) for channel in channels]


def take_samples(history: History) -> tuple[Sample, Sample]:
    """The first spans all of history, to show levels and seasons. The second has no holes, to show steps."""
    most = min(_MOST_ROWS, _MOST_CELLS // max(len(history.numbers), 1))
    random = np.random.default_rng(history.seed)
    broad = _sample(history, lambda places, _: random.random(len(places)) < most / history.rows)
    if most >= history.rows:
        return broad, broad

    devices = random.permutation(np.unique(broad.devices))
    _, one_of_each_channel = np.unique(broad.channels, return_index=True)
    chosen = np.union1d(
        devices[: max(len(devices) * most // history.rows, _FEWEST_DEVICES)],
        broad.devices[one_of_each_channel],
    )
    start = history.rows - most / np.isin(broad.devices, chosen).mean()
    return broad, _sample(history, lambda places, devices: (places >= start) & np.isin(devices, chosen))


def _sample(history: History, wanted: Callable[[Integers, Hashes], Flags]) -> Sample:
    roles = history.roles
    fields = list(
        dict.fromkeys([*roles.entity, *filter(None, [roles.time, roles.channel]), *history.numbers])
    )
    parts, kept, start = [], [], 0
    for batch in history.batches():
        places = np.arange(batch.height) + start
        rows = np.flatnonzero(wanted(places, hash_entities(batch, roles.entity)))
        parts.append(batch[fields][rows])
        kept.append(places[rows])
        start += batch.height
    columns = pl.concat(parts)
    devices = hash_entities(columns, roles.entity)
    order = np.argsort(devices, kind="stable")
    columns = columns[order]
    return Sample(
        columns,
        np.concatenate(kept)[order],
        devices[order],
        hash_text(columns[roles.channel]) if roles.channel else np.ones(len(order), np.uint64),
        columns[roles.time].to_numpy() / 1e6 if roles.time else np.full(len(order), np.nan),
        week_shares(columns[roles.time], roles.time_zone) if roles.time else np.zeros(len(order)),
        number_matrix(columns, history.numbers),
    )
