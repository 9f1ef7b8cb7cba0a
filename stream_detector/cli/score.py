"""`stream-detector score`."""

import sys

from stream_detector.cli.settings import Settings, required
from stream_detector.cli.sources import open_events
from stream_detector.detection.detector import Detector
from stream_detector.events.files.table_writer import TableWriter
from stream_detector.model.folder import load


def main(settings: Settings, events: str) -> None:
    output = required(settings.output, "output")
    detector = Detector(load(required(settings.model, "model"), settings.version), settings)
    rows = flagged = rejected = 0
    with TableWriter(output) as writer:
        for batch in open_events([events], settings).events(detector.schema):
            verdicts = detector.detect(batch)
            writer.write(verdicts.table())
            rows, flagged, rejected = (
                rows + len(batch),
                flagged + len(verdicts.flags),
                rejected + len(batch.rejected),
            )
        if not rows:
            writer.write(detector.score([]).table())
    print(f"Wrote {rows:,} rows to {output}: {flagged:,} flagged, {rejected:,} rejected.", file=sys.stderr)
