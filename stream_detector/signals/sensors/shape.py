"""The last 32 readings against the shapes that history showed, for cycles that follow no clock."""

import zlib
from typing import Self

import numpy as np

from stream_detector.arrays import Array, Floats, Tensors
from stream_detector.autoencoder.network import Network
from stream_detector.compiled import compiled
from stream_detector.features.autocorrelation import autocorrelations
from stream_detector.features.week import DAY
from stream_detector.signals.sensors.readings import Readings, readings_of
from stream_detector.signals.sensors.scaling import Scaling
from stream_detector.signals.sensors.series_signal import SeriesSignal, View
from stream_detector.signals.signal import Batch, Output
from stream_detector.signals.training_set import TrainingSet
from stream_detector.stored import Tensor

WINDOW = 32
_LONGEST_CYCLE, _LEAST_CORRELATION = 500, 0.25
"""A series has a cycle if its autocorrelation, having fallen below 0, comes back to this within that lag."""
_MOST_WINDOWS = 30_000
_WINDOWS_AT_ONCE = 1024


class Shape(SeriesSignal):
    """A denoising autoencoder reconstructs each window less its mean, and its whitened error is judged.

    It needs no period. Only the series that cycled in history have it, and they share one network.
    """

    VIEWS = {
        "shape": View(
            "{name} {observed}, and its last readings have an unusual shape", 1.0, 0.25, is_size=True
        )
    }

    fitted: str
    """A checksum of the network, since the peaks hold only for it."""
    spreads: Tensor
    """Of each series' windows in history, or 0 for a series with no cycle."""
    network: Network
    whitener: Tensor

    @classmethod
    def fit(cls, history: TrainingSet) -> Self | None:
        layout, batch = history.fitted(Readings).layout, history.replayed(*history.only(Readings, Scaling))
        readings, z_scores = readings_of(batch), batch.outputs[Scaling].measures.reshape(-1)
        present = np.flatnonzero(~np.isnan(z_scores))
        present = present[np.argsort(readings["series"][present], kind="stable")]
        spreads, windows = np.zeros(layout.size), []
        for series, own in enumerate(
            np.split(present, readings["series"][present].searchsorted(range(1, layout.size)))
        ):
            gap = np.median(readings["seconds"][own]) if history.roles.time and len(own) else 0
            if _has_own_cycle(z_scores[own], gap):
                ends = np.flatnonzero(
                    readings["cell"][own[WINDOW - 1 :]] == readings["cell"][own[: 1 - WINDOW]]
                )
                its = z_scores[own][ends[:: len(ends) // _MOST_WINDOWS + 1, None] + np.arange(WINDOW)]
                if len(its) >= WINDOW:
                    spreads[series] = (its := its - its.mean(axis=1, keepdims=True)).std()
                    windows.append(its / spreads[series])
        if not windows:
            return None
        network, whitener = history.networks.fit_windows(np.vstack([its[:: len(windows)] for its in windows]))
        fitted = f"{history.fitted(Scaling).checksum}{zlib.crc32(whitener.tobytes()):08x}"
        return cls.with_layout(layout, fitted=fitted, spreads=spreads, network=network, whitener=whitener)

    @property
    def state(self) -> Tensors:
        return super().state | {"windows": np.full((self.layout.size, WINDOW), np.nan, np.float32)}

    def update(self, batch: Batch, state: Tensors, output: Output) -> None:
        readings, z_scores = readings_of(batch), batch.outputs[Scaling].measures.reshape(-1)
        past, errors = state["windows"].reshape(-1, WINDOW), np.full(len(readings), np.nan, np.float32)
        cycling = np.flatnonzero(~np.isnan(z_scores) & (self.spreads[readings["series"]] > 0))
        for start in range(0, len(cycling), _WINDOWS_AT_ONCE):
            some = cycling[start : start + _WINDOWS_AT_ONCE]
            windows = _slide(readings[some], z_scores[some], self.spreads, past)
            # Computed in 64 bits and kept in 32, which drops the rounding that varies with the batch.
            errors[some] = np.linalg.norm(
                (windows - self.network.reconstruct(windows)) @ self.whitener, axis=1
            )
        self.judge(
            "shape", errors * batch.derived["scales"] * self.spreads[readings["series"]], batch, state, output
        )


def _has_own_cycle(values: Floats, gap: float) -> bool:
    """A daily cycle does not count, since the seasons describe it better."""
    if len(values) < 4 * WINDOW or not values.any():
        return False
    detail = values[WINDOW // 2 : 1 - WINDOW // 2] - np.convolve(values, np.ones(WINDOW) / WINDOW, "valid")
    correlations = autocorrelations(detail - detail.mean())[: min(_LONGEST_CYCLE, len(values) // 4)]
    correlations[: (correlations < 0).argmax() if (correlations < 0).any() else None] = 0
    days = (correlations.argmax() + 1) * gap / DAY
    return bool(
        correlations.max() > max(_LEAST_CORRELATION, 8 / np.sqrt(len(values)))
        and not (days > 0.5 and abs(days - round(days)) < 0.05)
    )


@compiled
def _slide(readings: Array, z_scores: Floats, spreads: Floats, past: Floats) -> Floats:
    """Add each value to its series' window. Returns the windows, centred and scaled; NaN until full."""
    windows = np.empty((len(readings), WINDOW))
    for at, z_score in enumerate(z_scores):
        cell, total = readings[at].cell, 0.0
        for place in range(WINDOW):
            past[cell, place] = past[cell, place + 1] if place < WINDOW - 1 else z_score
            total += past[cell, place]
        for place in range(WINDOW):
            windows[at, place] = (past[cell, place] - total / WINDOW) / spreads[readings[at].series]
    return windows
