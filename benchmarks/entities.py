"""python -m benchmarks.entities: what entities cost in memory, in Markdown."""

import argparse
import resource
import tempfile
from pathlib import Path

import polars as pl

import trainer
from stream_detector import Detector
from stream_detector.simulation.events import simulate

_BATCH = 4000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entities", type=int, default=10_000_000)
    memory(parser.parse_args().entities)


def memory(entities: int) -> None:
    """Every payment comes from a card never seen before, under the default cap."""
    roles = {"id": "id", "entity": "card", "time": "time", "label": "is_anomaly"}
    with tempfile.TemporaryDirectory() as folder:
        model = trainer.train(simulate("transactions", 20_000), folder, kind="transactions", **roles).model
    detector, payments = Detector(model), simulate("transactions", _BATCH, seed=2)
    print("| Cards seen | Held | Evicted | Resident MB | Peak MB |\n|---:|---:|---:|---:|---:|")
    for start in range(0, entities, _BATCH):
        detector.score(payments.with_columns(card=pl.int_range(start, start + _BATCH).cast(pl.String)))
        if start == 0 or (start + _BATCH) % (entities // 5) < _BATCH:
            health = detector.health().partitions[0]
            resident = int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
            cells = (start + _BATCH, health.entities, health.evictions, resident // 10**6, peak // 10**6)
            print("|", " | ".join(f"{cell:,}" for cell in cells), "|", flush=True)


if __name__ == "__main__":
    main()
