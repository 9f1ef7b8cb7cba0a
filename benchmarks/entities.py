"""python -m benchmarks.entities: what entities cost in time and memory, in Markdown."""

import argparse
import resource
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

import trainer
from stream_detector import Detector
from stream_detector.events.in_memory import InMemoryReader
from stream_detector.model.model import Model
from stream_detector.simulation.events import simulate

_BATCH = 4000
_NUMBERS = 12
_HISTORY, _CUSTOMERS = 100_000, 1_000_000
_WARM_UP, _TIMED = 3_000_000, 1_000_000
_START_SECONDS = 1_800_000_000
_ROLES = {"id": "id", "time": "time"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["memory", "speed"])
    parser.add_argument("--entities", type=int, default=10_000_000, help="how many the memory run sees")
    options = parser.parse_args()
    memory(options.entities) if options.measure == "memory" else speed()


def memory(entities: int) -> None:
    """Every payment comes from a card never seen before, under the default cap."""
    model = _trained(
        simulate("transactions", 20_000), kind="transactions", entity=["card"], label="is_anomaly"
    )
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


def speed() -> None:
    """The detector alone, on decoded batches, once most of a million customers have been seen."""
    history = pl.concat(_purchases(_HISTORY, _HISTORY // 20, seed=0))
    detectors = {
        kind: Detector(_trained(history, kind=kind, entity=["customer"]))
        for kind in ("records", "transactions")
    }
    seconds = dict.fromkeys(detectors, 0.0)
    for number, table in enumerate(_purchases(_WARM_UP + _TIMED, _CUSTOMERS, seed=1)):
        for kind, detector in detectors.items():
            events, start = InMemoryReader(detector.schema).read(table), time.process_time()
            detector.detect(events)
            seconds[kind] += (time.process_time() - start) * (number * _BATCH >= _WARM_UP)
    print("| Kind | CPU microseconds an event |\n|---|---:|")
    for kind, spent in seconds.items():
        print(f"| {kind} | {spent / _TIMED * 1e6:.2f} |")


def _purchases(events: int, customers: int, seed: int) -> Iterator[pl.DataFrame]:
    """Each customer makes about one a day."""
    random = np.random.default_rng(seed)
    for start in range(0, events, _BATCH):
        rows = np.arange(start, start + _BATCH)
        table = pl.DataFrame(random.normal(size=(_BATCH, _NUMBERS)))
        yield table.with_columns(
            id=rows,
            time=_START_SECONDS + 86_400 * (100 * seed + rows / customers),
            customer=random.integers(customers, size=_BATCH),
            category=pl.Series(list("abcdefgh")).gather(random.integers(8, size=_BATCH)),
        )


def _trained(history: pl.DataFrame, **settings: object) -> Model:
    with tempfile.TemporaryDirectory() as folder:
        return trainer.train(history, folder, progress=None, **_ROLES, **settings).model


if __name__ == "__main__":
    main()
