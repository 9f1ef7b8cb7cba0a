"""The signals of each `--kind`, in the order in which they run."""

from stream_detector.settings.training import Kind
from stream_detector.signals.numbers import Numbers
from stream_detector.signals.sensors.context import Sensors
from stream_detector.signals.signal import Signal
from stream_detector.signals.transactions.affinity import Affinity
from stream_detector.signals.transactions.amounts import Amounts
from stream_detector.signals.transactions.calendar import Calendar
from stream_detector.signals.transactions.novelty import Novelty
from stream_detector.signals.transactions.pace import Pace
from stream_detector.signals.transactions.sprees import Sprees

KINDS: dict[Kind, list[type[Signal]]] = {
    "records": [Numbers],
    "transactions": [Amounts, Novelty, Affinity, Pace, Calendar, Sprees],
    "sensors": [Sensors],
}
