"""`simulate`: example events as JSON lines."""

import sys
from datetime import UTC, datetime

from stream_detector.cli.pacing import Pacer
from stream_detector.settings.commands import Simulate
from stream_detector.simulation.events import PRESENT, batches

DEFAULT_EVENTS = 50_000


def main(settings: Simulate, kind: str) -> None:
    rate = settings.rate
    start = datetime.now(UTC) if isinstance(settings.start_time, str) else settings.start_time
    frames = batches(
        kind,
        settings.events or (None if rate else DEFAULT_EVENTS),
        anomalies=settings.anomalies,
        seed=settings.seed,
        entities=settings.entities,
        start=start or (PRESENT if rate else None),
    )
    pacer = Pacer(rate)
    for frame in frames:
        lines = frame.write_ndjson().encode().splitlines(keepends=True)
        for rows in pacer.slices(len(lines)):
            sys.stdout.buffer.writelines(lines[rows])
            sys.stdout.buffer.flush()
