"""`stream-detector score`."""

import sys

from stream_detector.cli.sources import open_events
from stream_detector.detection.detector import Detector
from stream_detector.events.files.table_writer import table_writer
from stream_detector.model.folder import load
from stream_detector.settings.commands import Score


def main(settings: Score, events: str) -> None:
    output = settings.output
    detector = Detector(load(settings.model, settings.version), settings)
    rows = flagged = rejected = 0
    with table_writer(output) as write:
        for batch in open_events([events], settings, output).events(detector.schema):
            verdicts = detector.detect(batch)
            write(verdicts.table())
            rows += len(batch)
            flagged += len(verdicts.flags)
            rejected += len(batch.rejected)
        if not rows:  # the file still gets its header
            write(detector.score([]).table())
    print(f"Wrote {rows:,} rows to {output}: {flagged:,} flagged, {rejected:,} rejected.", file=sys.stderr)
