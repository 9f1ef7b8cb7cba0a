"""The readings around each of the worst incidents, with what the detector expected of them.

The worst incidents are known only once every event is scored, so the events are read and scored again.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from stream_detector.detection.detector import Detector
from stream_detector.detection.verdicts import Verdicts
from stream_detector.events.source import Source
from stream_detector.features.hashing import name_entities
from stream_detector.features.shortening import shortened_column
from stream_detector.settings.options import ReportOptions
from stream_detector.signals.sensors.level import Level
from stream_detector.signals.sensors.readings import GAUGE, Layout, Readings
from stream_detector.signals.sensors.relations import Relations
from stream_detector.signals.sensors.seasons import Seasons
from stream_detector.signals.sensors.series_signal import SeriesSignal
from trainer.report.collection import ReportData

_BASELINES: dict[str, tuple[type[SeriesSignal], str]] = {
    "its usual level": (Level, "level"),
    "the time of the day and week": (Seasons, "season"),
    "the other channels": (Relations, "relation_shift"),
}
"""What a reading may be expected from, with the signal and the view that note by how much it missed."""
_SHORTEST_LEAD_UP, _LONGEST_LEAD_UP = 60, 600
"""In readings. Within these bounds the lead-up is as long as the incident. Half as many readings follow."""
_BINS = 300
"""A long incident is cut into this many parts, of which the lowest and the highest reading are kept."""
_MEASURABLE = 1e5
"""In the series' peaks. A larger miss has too few digits left to give back the expected value."""


@dataclass(frozen=True)
class Trace:
    number: int
    """The incident's place in the table, from 1."""
    incident: dict[str, Any]
    """Its row of `top_anomalies.incidents`."""
    readings: pl.DataFrame
    """In order of arrival, each one's `row`, `time`, `offset`, `reading` and `expected`."""
    baseline: str
    """What the readings were expected from."""
    is_counter: bool
    """The readings are then its rate, which is what the detector judges."""


def traces(source: Source, data: ReportData, worst: pl.DataFrame, options: ReportOptions) -> list[Trace]:
    """One for each incident of a sensors model whose first reason is a number."""
    signal = data.model.observer.signal(Readings)
    if signal is None:
        return []
    recorders = [
        _Recorder(number, incident, signal.layout)
        for number, incident in enumerate(worst.to_dicts(), 1)
        if incident["event_field"] in signal.layout.fields
    ]
    if not recorders:
        return []
    seen = 0
    for verdicts in map(Detector(data.model, options).detect, source.events(data.schema)):
        for recorder in recorders:
            if not recorder.is_complete:
                recorder.add(verdicts, seen)
        if all(recorder.is_complete for recorder in recorders):
            break
        seen += len(verdicts.events)
    return [trace for recorder in recorders if (trace := recorder.trace())]


class _Recorder:
    """Keeps a bounded number of one series' readings before, during and after an incident.

    The incident is found by its offsets, since a topic's partitions may interleave differently on each pass.
    """

    def __init__(self, number: int, incident: dict[str, Any], layout: Layout) -> None:
        self._number, self._incident, self._layout = number, incident, layout
        self._before = self._during = self._after = pl.DataFrame()
        self._length = 0

    @property
    def is_complete(self) -> bool:
        return self._after.height >= self._lead_up // 2

    @property
    def _lead_up(self) -> int:
        return min(max(self._length, _SHORTEST_LEAD_UP), _LONGEST_LEAD_UP)

    def add(self, verdicts: Verdicts, seen: int) -> None:
        readings = _readings_of_series(verdicts, seen, self._incident, self._layout)
        if readings is None:
            return
        offset, first, last = pl.col("offset"), self._incident["first_offset"], self._incident["last_offset"]
        during = readings.filter(offset.is_between(first, last))
        self._length += during.height
        self._before = pl.concat([self._before, readings.filter(offset < first)]).tail(_LONGEST_LEAD_UP)
        self._after = pl.concat([self._after, readings.filter(offset > last)]).head(_LONGEST_LEAD_UP)

        bin_ = (offset - first) * _BINS // (last - first + 1)
        by_size = offset.sort_by("reading", "offset")
        extreme = (offset == by_size.first().over(bin_)) | (offset == by_size.last().over(bin_))
        self._during = pl.concat([self._during, during]).filter(extreme)

    def trace(self) -> Trace | None:
        if self._during.is_empty():
            return None
        before, after = self._before.tail(self._lead_up), self._after.head(self._lead_up // 2)
        readings = pl.concat([before, self._during, after])
        if not readings["reading"].count():
            return None
        baseline = _clearest_baseline(pl.concat([before, after]), self._during)
        return Trace(
            number=self._number,
            incident=self._incident,
            readings=readings.select("row", "time", "offset", "reading", expected=baseline),
            baseline=baseline,
            is_counter=bool(self._layout.natures[readings["series"][0]] != GAUGE),
        )


def _readings_of_series(
    verdicts: Verdicts, seen: int, incident: dict[str, Any], layout: Layout
) -> pl.DataFrame | None:
    """The batch's readings of the incident's series, with a column of expected values for each baseline."""
    events = verdicts.explanation
    if events is None:
        return None
    roles, scored = events.model.roles, np.flatnonzero(verdicts.scored)
    own = name_entities(events.columns, roles.entity).eq_missing(incident["entity"])
    if roles.channel:
        own &= shortened_column(events.columns[roles.channel]).eq_missing(incident["channel"])
    rows = np.flatnonzero(own.to_numpy() & (verdicts.events.partitions[scored] == incident["partition"]))
    if not len(rows):
        return None

    column = layout.fields.index(incident["event_field"])
    readings = events.notes[Readings.__name__][rows, column]
    table = {
        "row": scored[rows] + seen + 1,
        "time": events.columns[roles.time].gather(rows) if roles.time else None,
        "offset": verdicts.events.offsets[scored[rows]],
        "flagged": verdicts.flagged[scored[rows]],
        "series": readings["series"],
        "reading": readings["value"],
    }
    for baseline, (signal, view) in _BASELINES.items():
        if (notes := events.notes.get(signal.__name__)) is not None:
            compared = notes[rows, list(signal.VIEWS).index(view) * len(layout.fields) + column]
            # The peak is 0 where the signal made no comparison.
            known = abs(compared["miss"]) / _MEASURABLE < compared["peak"]
            table[baseline] = np.where(known, readings["value"] - compared["miss"], np.nan)
    # A missing reading breaks the line only if it was flagged, since a field may be sent only now and then.
    return pl.DataFrame(table).fill_nan(None).filter(pl.col("reading").is_not_null() | pl.col("flagged"))


def _clearest_baseline(around: pl.DataFrame, during: pl.DataFrame) -> str:
    """The one that the readings miss by most during the incident, relative to the readings around it.

    The closest fit would not do: when related channels fail together, they still predict each other.
    """

    def contrast(baseline: str) -> float:
        miss = (pl.col("reading") - pl.col(baseline)).abs()
        usual, faulty = around.select(miss.median()).item(), during.select(miss.mean()).item()
        return float(faulty / max(usual, 1e-30)) if faulty and usual is not None else 0.0

    return max((baseline for baseline in _BASELINES if baseline in during), key=contrast)
