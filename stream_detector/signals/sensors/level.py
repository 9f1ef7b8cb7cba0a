"""A reading, and the average of the last few, against the range that the series has kept to."""

from stream_detector.arrays import Tensors
from stream_detector.signals.sensors.readings import readings_of
from stream_detector.signals.sensors.series_signal import SeriesSignal, View
from stream_detector.signals.signal import Batch, Output


class Level(SeriesSignal):
    VIEWS = {"level": View("{name} {observed}, usually about {expected}", 0.8)}

    def update(self, batch: Batch, state: Tensors, output: Output) -> None:
        self.judge("level", readings_of(batch)["value"], batch, state, output)


class Shift(SeriesSignal):
    """Averaging removes noise, so a shift too small to show in one reading shows by lasting."""

    VIEWS = {"shift": View("{name} has averaged {observed} lately, usually about {expected}", 1.2, 0.12)}

    def update(self, batch: Batch, state: Tensors, output: Output) -> None:
        self.judge("shift", readings_of(batch)["value"], batch, state, output)
