"""Grouping a device's alerts by fault, so that each fault pages once and none hides behind another."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple, cast

import numpy as np
import polars as pl

from stream_detector.arrays import Flags, Floats, Tensors
from stream_detector.detection.incidents import FORGOTTEN_AFTER, MOST_INCIDENTS, Episode
from stream_detector.features.entities import EntityTable
from stream_detector.model.model import Model
from stream_detector.model.sensor_scorer import SensorScorer
from stream_detector.signals.observer import events_seen
from stream_detector.signals.sensors.level import Level
from stream_detector.signals.sensors.readings import Readings
from stream_detector.signals.sensors.series_signal import SeriesSignal

_QUIET_READINGS = 50
"""An incident ends when its series have had this many readings with no alert."""
_ONSET_READINGS = 12
"""Whatever else goes wrong this soon after an incident opens is part of the same fault."""
_INVOLVED = 0.6
"""Of the threshold. A series that is this odd during the onset belongs to the incident."""
_LARGER_JUMP = 1.5
"""A step this many times the largest of the open incidents is a worse fault."""


class Symptoms(NamedTuple):
    """What one alert shows."""

    flagged: list[str]
    """The series that are over the threshold, worst first."""
    involved: list[str]
    jump: float
    """The largest sudden change among them, over the threshold."""
    outlier: bool
    """The reading itself is far outside its series' range."""


class DeviceIncidents:
    """A device may have several open incidents. An alert opens another if it shows a different fault, in a
    series that none of them involves, or a much worse one in the same series, or an outlier after a pause in
    the alerts."""

    def __init__(self, model: Model, saved: Iterable[Episode] = ()) -> None:
        readings = model.observer.signal(Readings)
        self._events_per_reading = len(readings.layout.hashes) if readings else 1
        self._open: dict[int, list[Episode]] = {}
        """By device, the one with the latest alert last."""
        for incident in saved:
            self._open.setdefault(incident.entity, []).append(incident)
        self.ended: Counter[str] = Counter()
        """How many have `recovered`, and how many were `accepted` as the new normal."""

    def record(self, flagged: Episode, symptoms: Symptoms) -> Episode:
        """The incident that this flagged event joins or starts."""
        incidents = self._still_open(self._open.pop(flagged.entity, []), flagged.ordinal - 1, flagged.latest)
        self._open[flagged.entity] = incidents
        if len(self._open) > MOST_INCIDENTS:
            del self._open[next(iter(self._open))]

        known = {series for incident in incidents for series in incident.series}
        unknown = [series for series in symptoms.flagged if series not in known]
        ongoing = [
            incident for incident in incidents if not set(incident.series).isdisjoint(symptoms.flagged)
        ]
        chosen: Episode | None
        if (
            incidents
            and self._is_starting(incidents[-1], flagged)
            and (unknown or ongoing[-1] is incidents[-1])
        ):
            chosen = incidents[-1]
            chosen.series += [series for series in symptoms.involved if series not in known]
        elif unknown or self._is_new_fault(ongoing, flagged, symptoms):
            chosen = None
        else:
            chosen = next(each for each in reversed(ongoing) if symptoms.flagged[0] in each.series)

        for incident in ongoing:
            incident.jump = max(incident.jump, symptoms.jump)
            incident.ordinal, incident.latest = flagged.ordinal, flagged.latest
        if chosen:
            chosen.add(flagged)
            return chosen
        flagged.series = [series for series in symptoms.involved if not (unknown and series in known)]
        flagged.opened, flagged.jump = flagged.ordinal, symptoms.jump
        incidents.append(flagged)
        return flagged

    def accept(self, device: int, series: list[str], ordinal: int) -> None:
        """These series have just taken a new level as normal."""
        for incident in self._open.get(device, ()):
            if not set(incident.series).isdisjoint(series) and self._is_open(incident, ordinal, None):
                incident.accepted = ordinal

    def open(self, table: EntityTable, time: int | None) -> Iterator[Episode]:
        """Also forgets those that have ended. Time alone ends none, since devices' clocks differ."""
        seen = events_seen(table, np.array(list(self._open), np.uint64)).tolist()
        still = (
            (device, self._still_open(its, count, None))
            for (device, its), count in zip(self._open.items(), seen, strict=True)
        )
        self._open = {device: its for device, its in still if its}
        return iter(self.snapshot())

    def snapshot(self) -> list[Episode]:
        return [incident for incidents in self._open.values() for incident in incidents]

    def _is_starting(self, incident: Episode, flagged: Episode) -> bool:
        """An incident that began with a stray alert starts in earnest with its first run of them."""
        in_first_run = incident.count <= _ONSET_READINGS and self._readings(incident.ordinal, flagged) <= 1
        return in_first_run or self._readings(incident.opened, flagged) <= _ONSET_READINGS

    def _is_new_fault(self, ongoing: list[Episode], flagged: Episode, symptoms: Symptoms) -> bool:
        paused = self._readings(min(incident.ordinal for incident in ongoing), flagged) > _ONSET_READINGS
        largest = max(incident.jump for incident in ongoing)
        return (paused and symptoms.outlier) or symptoms.jump > max(_LARGER_JUMP * largest, 1)

    def _readings(self, since: int, flagged: Episode) -> float:
        return (flagged.ordinal - since) / self._events_per_reading

    def _still_open(self, incidents: list[Episode], ordinal: int, time: int | None) -> list[Episode]:
        still = []
        for incident in incidents:
            if self._is_open(incident, ordinal, time):
                still.append(incident)
            else:
                # Its alerts must have stopped with the acceptance. A stuck channel's go on.
                accepted = (
                    0 < incident.accepted >= incident.ordinal - _ONSET_READINGS * self._events_per_reading
                )
                self.ended["accepted" if accepted else "recovered"] += 1
        return still

    def _is_open(self, incident: Episode, ordinal: int, time: int | None) -> bool:
        unflagged = ordinal - incident.ordinal  # negative if the device was evicted
        interrupted = unflagged > 0 and incident.elapsed(time) > FORGOTTEN_AFTER
        return 0 <= unflagged < _QUIET_READINGS * self._events_per_reading and not interrupted


def symptoms_of(
    model: Model, events: pl.DataFrame, surprises: Floats, thresholds: Floats
) -> Iterator[Symptoms]:
    """Of flagged events, from their surprises."""
    ratios = surprises * cast(SensorScorer, model.scorer).counted / thresholds[:, None]
    by_field = model.columns.per_field(np.pad(ratios, ((0, 0), (model.encoder.width, 0))), np.maximum)
    jumps, outliers = (
        ratios.max(axis=1, where=chosen, initial=0).tolist() for chosen in _kinds_of_column(model)
    )
    for own, jump, outlier, channel in zip(by_field, jumps, outliers, _channels(model, events), strict=True):
        worst = np.argsort(-own, kind="stable")[: max(np.count_nonzero(own > _INVOLVED), 1)].tolist()
        names = [_series_name(model, model.columns.fields[field], channel) for field in worst]
        yield Symptoms(names[: max(int(np.count_nonzero(own > 1)), 1)], names, jump, outlier > 1)


def acceptances(model: Model, events: pl.DataFrame, notes: Tensors) -> dict[int, list[str]]:
    """The rows at which series took a new level as normal, and those series."""
    accepted: dict[int, list[str]] = {}
    for name, signal in model.observer.signals.items():
        if "accepted" in (signal.NOTES.names or ()) and notes[name]["accepted"].any():
            rows, columns = notes[name]["accepted"].nonzero()
            for row, column, channel in zip(
                rows.tolist(), columns, _channels(model, events[rows]), strict=True
            ):
                accepted.setdefault(row, []).append(
                    _series_name(model, signal.surprise_fields[column], channel)
                )
    return accepted


def _kinds_of_column(model: Model) -> Flags:
    """Two rows: the surprises that are of steps, and those that are of the level."""
    kinds = []
    for signal in model.observer.signals.values():
        views = signal.views if isinstance(signal, SeriesSignal) else []
        own = [(view.is_step, isinstance(signal, Level)) for view in views]
        kinds += own or [(False, False)] * len(signal.surprise_fields)
    return np.array(kinds + [(False, False)] * len(model.observer.watched), np.bool_).T


def _channels(model: Model, events: pl.DataFrame) -> list[str | None]:
    return events[model.roles.channel].to_list() if model.roles.channel else [None] * events.height


def _series_name(model: Model, field: str, channel: str | None) -> str:
    return field if channel is None or field not in model.observer.numbers else f"{channel} {field}"
