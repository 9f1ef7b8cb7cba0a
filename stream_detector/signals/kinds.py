"""The signals of each `--kind`, in the order in which they run."""

from stream_detector.settings.training import Kind
from stream_detector.signals.novelty import Novelty
from stream_detector.signals.numbers import Numbers
from stream_detector.signals.sensors.level import Level, Shift
from stream_detector.signals.sensors.new_device import NewDevice
from stream_detector.signals.sensors.outages import Dead, Stuck
from stream_detector.signals.sensors.readings import Readings
from stream_detector.signals.sensors.reconstruction import Reconstruction
from stream_detector.signals.sensors.relations import Relations
from stream_detector.signals.sensors.scaling import Scaling
from stream_detector.signals.sensors.seasons import Seasons
from stream_detector.signals.sensors.shape import Shape
from stream_detector.signals.sensors.step import Step
from stream_detector.signals.signal import Signal
from stream_detector.signals.transactions.affinity import Affinity
from stream_detector.signals.transactions.amounts import Amounts
from stream_detector.signals.transactions.calendar import Calendar
from stream_detector.signals.transactions.pace import Pace
from stream_detector.signals.transactions.sprees import Sprees

KINDS: dict[Kind, list[type[Signal]]] = {
    "records": [Numbers],
    "transactions": [Amounts, Novelty, Affinity, Pace, Calendar, Sprees],
    "sensors": [
        Readings,
        Scaling,
        Novelty,
        Level,
        Shift,
        Shape,
        Seasons,
        Step,
        Relations,
        Reconstruction,
        NewDevice,
        Stuck,
        Dead,
    ],
}
