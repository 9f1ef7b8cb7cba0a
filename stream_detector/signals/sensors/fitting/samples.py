"""Two bounded samples of history. For a history that fits, both are all of it."""

from collections.abc import Callable

import numpy as np

from stream_detector.arrays import Flags, Hashes, Integers
from stream_detector.features.hashing import hash_entities
from stream_detector.features.values import Values
from stream_detector.signals.training_set import TrainingSet

_MOST_ROWS, _MOST_CELLS = 400_000, 3_000_000
_FEWEST_DEVICES = 20


def rows_of(sample: Values, channels: Hashes) -> list[Integers]:
    return [np.flatnonzero(sample.channels == channel) for channel in channels]


def take_samples(history: TrainingSet) -> tuple[Values, Values]:
    """The first spans all of history, to show levels and seasons. The second has no holes, to show steps."""
    most = min(_MOST_ROWS, _MOST_CELLS // max(len(history.numbers), 1))
    random = np.random.default_rng(history.seed)
    broad = _sample(history, lambda places, _: random.random(len(places)) < most / history.rows)
    if most >= history.rows:
        return broad, broad

    devices = random.permutation(np.unique(broad.entities))
    _, one_of_each_channel = np.unique(broad.channels, return_index=True)
    chosen = np.union1d(
        devices[: max(len(devices) * most // history.rows, _FEWEST_DEVICES)],
        broad.entities[one_of_each_channel],
    )
    start = history.rows - most / np.isin(broad.entities, chosen).mean()
    return broad, _sample(history, lambda places, devices: (places >= start) & np.isin(devices, chosen))


def _sample(history: TrainingSet, wanted: Callable[[Integers, Hashes], Flags]) -> Values:
    """Each device's events are together and in order."""
    parts, start = [], 0
    for batch in history.batches():
        rows = wanted(np.arange(batch.height) + start, hash_entities(batch, history.roles.entity))
        parts.append(Values.of(batch.filter(rows), history.roles, history.numbers, []))
        start += batch.height
    sample = Values(*map(np.concatenate, zip(*parts, strict=True)))
    return sample.take(np.argsort(sample.entities, kind="stable"))
