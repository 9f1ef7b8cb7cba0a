"""The service with no broker: events from a file or a pipe, and alerts as JSON lines."""

import json
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace

from stream_detector.detection.alert import Alert
from stream_detector.detection.health import Health
from stream_detector.detection.privacy import redactor
from stream_detector.detection.stream import Stream
from stream_detector.detection.verdicts import Verdicts
from stream_detector.events import limits
from stream_detector.events.batch import Events
from stream_detector.events.decoding.decoder import Decoder
from stream_detector.events.decoding.raw_records import Records
from stream_detector.events.input_check import InputCheck, identifying_fields
from stream_detector.events.source import RecordSource, Source
from stream_detector.service import logs
from stream_detector.service.line_ids import LineIds
from stream_detector.service.model_watcher import ModelWatcher
from stream_detector.transport.lines import LineReader


def json_line(alert: Alert) -> str:
    """Escaped to ASCII, since JSON may hold control characters that a terminal would act on."""
    text = alert.model_dump_json()
    return (text if text.isascii() else json.dumps(json.loads(text), separators=(",", ":"))) + "\n"


class _LineFeed:
    """Prints alerts and logs rejected events. Nothing is committed, and no state is saved."""

    serving = True

    def __init__(self, models: ModelWatcher, group: str) -> None:
        if models.redaction_unknown:
            raise models.redaction_unknown
        self.detector = models.detector(Stream(group))
        self.finished = False
        self._models, self._ids = models, LineIds()
        self._fields = identifying_fields(models.current.schema, models.current.roles.entity)

    def publish(self, alerts: Sequence[Alert]) -> None:
        sys.stdout.writelines(json_line(self._ids.renamed(alert)) for alert in alerts)
        sys.stdout.flush()

    def complete(self, verdicts: Verdicts) -> None:
        for row, why in sorted(verdicts.events.rejected.items()):
            offset = int(verdicts.events.offsets[row])
            logs.warning("rejected", offset=offset, reason=why.reason, detail=why.detail)

    def health(self) -> Health:
        health = self.detector.health()
        incidents = [replace(incident, id=self._ids.incident(incident.id)) for incident in health.incidents]
        return replace(health, incidents=incidents)

    def commit(self) -> None:
        pass

    def finish(self, between_batches: bool) -> None:
        pass

    def _note_first_event(self, events: Events) -> None:
        if self._ids.first_event is None and len(events.rejected) < len(events):
            row = next(row for row in range(len(events)) if row not in events.rejected)
            redact = redactor(self._models.settings, self.detector.model)
            self._ids.first_event = redact(events).originals([row])


class FileFeed(_LineFeed):
    """One model scores the whole file, and no time passes in it."""

    def __init__(self, source: Source, models: ModelWatcher, group: str) -> None:
        super().__init__(models, group)
        if isinstance(source, RecordSource):
            source.require_any(self._fields)
        self._batches = source.events(self.detector.schema)

    def read(self) -> Events | None:
        events = next(self._batches, None)
        self.finished = events is None
        if events:
            self._note_first_event(events)
        return events

    def caught_up(self) -> Mapping[int, float]:
        return {}

    def reload(self) -> None:
        pass


class PipeFeed(_LineFeed):
    def __init__(self, descriptor: int, models: ModelWatcher, group: str) -> None:
        super().__init__(models, group)
        self._input_check = InputCheck(self._fields)
        self._lines = LineReader(descriptor, limits.RECORD_BYTES)
        self._decoder = Decoder(self.detector.schema)
        self._decoder.warm_up()
        self._offset = 0

    def read(self) -> Events | None:
        lines = self._lines.read()
        self.finished = self._lines.ended
        first, self._offset = self._offset, self._offset + len(lines)
        records = Records.of(lines, first)
        self._input_check.require([records], more_may_come=not self.finished)
        if not len(records):
            return None
        events = self._decoder.decode(records)
        self._note_first_event(events)
        return events

    def caught_up(self) -> Mapping[int, float]:
        now = time.time()
        return {} if self._lines.has_more() else {0: now}

    def reload(self) -> None:
        if model := self._models.newer():
            self.detector.switch(model)
            self._decoder = Decoder(model.schema)
