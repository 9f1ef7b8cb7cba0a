"""The service with no broker: events from a file or a pipe, and alerts as JSON lines."""

import json
import sys
import time
from collections.abc import Mapping, Sequence

from stream_detector.detection.alert import Alert
from stream_detector.detection.stream import Stream
from stream_detector.detection.verdicts import Verdicts
from stream_detector.events import limits
from stream_detector.events.batch import Events
from stream_detector.events.decoder import Decoder
from stream_detector.events.records import Records
from stream_detector.events.source import Source
from stream_detector.service import logs
from stream_detector.service.models import Models
from stream_detector.transport.lines import LineReader


def json_line(alert: Alert) -> str:
    """In ASCII, since JSON allows bare characters that a terminal would act on."""
    text = alert.model_dump_json()
    return (text if text.isascii() else json.dumps(json.loads(text), separators=(",", ":"))) + "\n"


class _Printing:
    serving = True

    def __init__(self, models: Models, group: str) -> None:
        self.detector = models.detector(Stream(group))
        self.finished = False

    def publish(self, alerts: Sequence[Alert]) -> None:
        sys.stdout.writelines(map(json_line, alerts))
        sys.stdout.flush()

    def complete(self, verdicts: Verdicts) -> None:
        for row, why in sorted(verdicts.events.rejected.items()):
            logs.warning(
                "rejected", offset=int(verdicts.events.offsets[row]), reason=why.reason, detail=why.detail
            )

    def commit(self) -> None:
        pass

    def finish(self, between_batches: bool) -> None:
        pass


class FileFeed(_Printing):
    """One model scores the whole file, and no time passes in it."""

    def __init__(self, source: Source, models: Models, group: str) -> None:
        super().__init__(models, group)
        self._batches = source.events(self.detector.schema)

    def read(self) -> Events | None:
        events = next(self._batches, None)
        self.finished = events is None
        return events

    def caught_up(self) -> Mapping[int, float]:
        return {}

    def reload(self) -> None:
        pass


class PipeFeed(_Printing):
    def __init__(self, descriptor: int, models: Models, group: str) -> None:
        super().__init__(models, group)
        self._models = models
        self._lines = LineReader(descriptor, limits.RECORD_BYTES)
        self._decoder = Decoder(self.detector.schema)
        self._decoder.warm_up()
        self._offset = 0

    def read(self) -> Events | None:
        lines = self._lines.read()
        self.finished = self._lines.ended
        first, self._offset = self._offset, self._offset + len(lines)
        return self._decoder.decode(Records.of(lines, first)) if len(lines) else None

    def caught_up(self) -> Mapping[int, float]:
        now = time.time()
        return {} if self._lines.has_more() else {0: now}

    def reload(self) -> None:
        if model := self._models.newer():
            self.detector.switch(model)
            self._decoder = Decoder(model.schema)
