"""`simulate`: example events as JSON lines."""

import sys
import time
from datetime import UTC, datetime

from stream_detector.settings.commands import Simulate
from stream_detector.simulation.events import PRESENT, batches

DEFAULT_EVENTS = 50_000
TICK_SECONDS = 0.01


def main(settings: Simulate, kind: str) -> None:
    """--rate paces the output only. The simulated clock keeps each entity's own pace."""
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
    due = time.monotonic()
    for frame in frames:
        lines = frame.write_ndjson().encode().splitlines(keepends=True)
        step = max(int(rate * TICK_SECONDS if rate else len(lines)), 1)
        for first in range(0, len(lines), step):
            if rate:
                due = max(due, time.monotonic() - 1)  # a reader that stalled gets no flood afterwards
                time.sleep(max(due - time.monotonic(), 0))
                due += step / rate
            sys.stdout.buffer.writelines(lines[first : first + step])
            sys.stdout.buffer.flush()
