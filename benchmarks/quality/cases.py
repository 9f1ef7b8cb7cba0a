"""The public data sets, each split into history and labelled events by its publisher's protocol."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from stream_detector.arrays import Flags

_SKAB_HISTORY_ROWS = 400


@dataclass(frozen=True)
class Case:
    name: str
    history: pl.DataFrame
    runs: list[pl.DataFrame]
    """Each is scored from the trained state. Labels and counted rows cover them all, in order."""
    labels: Flags
    settings: dict[str, Any] = field(default_factory=dict)
    """The roles of fields. Every other setting is the default."""
    counted: Flags | slice = field(default_factory=lambda: slice(None))
    causes: dict[int, set[str]] = field(default_factory=dict)
    """The fields at fault in a row, where the publisher lists them."""
    set_aside: bool = False
    """Whether the case is kept out of design decisions, so that it can confirm them."""


def adbench(folder: Path) -> Iterator[Case]:
    for place in sorted(folder.iterdir(), key=lambda path: path.name.lower()):
        history, events = _history_and_events(place)
        yield Case(place.name, history, [events], _is_one(events["label"]))


def ulb_cards(folder: Path) -> Iterator[Case]:
    history, events = _history_and_events(folder)
    yield Case(folder.name, history, [events], _is_one(events["Class"]), {"label": "Class"})


def har(folder: Path) -> Iterator[Case]:
    history, events = _history_and_events(folder)
    for activity in history["activity"].unique().sort():
        others = history.filter(pl.col("activity") != activity)
        labels = (events["activity"] == activity).to_numpy()
        yield Case(activity, others, [events], labels, {"ignore": ["subject", "activity"]})


def fraud_handbook(folder: Path) -> Iterator[Case]:
    history, events = _history_and_events(folder)
    roles = {"id": "TRANSACTION_ID", "entity": ["CUSTOMER_ID"], "time": "TX_DATETIME", "label": "TX_FRAUD"}
    settings = {"kind": "transactions", **roles}
    yield Case(
        folder.name, history, [events], _is_one(events["TX_FRAUD"]), settings, _is_one(events["IN_TEST"])
    )


def ibm_cards(folder: Path) -> Iterator[Case]:
    history, events = _history_and_events(folder)
    settings = {"kind": "transactions", "entity": ["Card"], "time": "Timestamp", "label": "Is Fraud?"}
    yield Case(folder.name, history, [events], (events["Is Fraud?"] == "Yes").to_numpy(), settings)


def skab(folder: Path) -> Iterator[Case]:
    settings = {"kind": "sensors", "time": "datetime", "ignore": ["anomaly", "changepoint"]}
    for path, set_aside in _every_third_set_aside(folder.glob("*/*.csv")):
        table = _read(path, ";")
        history, events = table[:_SKAB_HISTORY_ROWS], table[_SKAB_HISTORY_ROWS:]
        name = f"{path.parent.name}/{path.stem}"
        yield Case(name, history, [events], _is_one(events["anomaly"]), settings, set_aside=set_aside)


def tennessee_eastman(folder: Path) -> Iterator[Case]:
    """The normal run and the faulty rows count; the calm start of each faulty run does not."""
    normal, faults = _read(folder / "normal.csv.gz"), [_read(path) for path in sorted(folder.glob("fault*"))]
    labels = np.concatenate([np.zeros(normal.height, np.bool_), *(_is_one(run["label"]) for run in faults)])
    counted = labels | (np.arange(len(labels)) < normal.height)
    history = _read(folder / "history.csv.gz")
    yield Case(folder.name, history, [normal, *faults], labels, {"kind": "sensors"}, counted)


def smd(folder: Path) -> Iterator[Case]:
    settings = {"kind": "sensors"}
    for place, set_aside in _every_third_set_aside(folder.glob("*/")):
        history, events = _history_and_events(place)
        causes = {}
        for line in (place / "causes.txt").read_text().split():
            rows, metrics = line.split(":")
            first, last = map(int, rows.split("-"))
            causes |= {row: {f"m{number}" for number in metrics.split(",")} for row in range(first - 1, last)}
        labels = _is_one(events["label"])
        yield Case(place.name, history, [events], labels, settings, causes=causes, set_aside=set_aside)


def telemetry(folder: Path) -> Iterator[Case]:
    """A folder for each series. History may hold faults too, which its labels keep out of training."""
    for place, set_aside in _every_third_set_aside(folder.glob("*/")):
        history, events = _history_and_events(place)
        settings = {"kind": "sensors", "label": "label"} | ({"time": "time"} if "time" in history else {})
        yield Case(place.name, history, [events], _is_one(events["label"]), settings, set_aside=set_aside)


SETS: dict[str, Callable[[Path], Iterator[Case]]] = {
    load.__name__: load
    for load in (adbench, ulb_cards, har, fraud_handbook, ibm_cards, skab, tennessee_eastman, smd)
} | dict.fromkeys(("nab", "cloud", "wsd", "asd", "ucr"), telemetry)


def _every_third_set_aside(paths: Iterable[Path]) -> list[tuple[Path, bool]]:
    return [(path, index % 3 == 2) for index, path in enumerate(sorted(paths))]


def _history_and_events(folder: Path) -> tuple[pl.DataFrame, pl.DataFrame]:
    return _read(next(folder.glob("history.csv*"))), _read(next(folder.glob("events.csv*")))


def _read(path: Path, separator: str = ",") -> pl.DataFrame:
    return pl.read_csv(path, separator=separator, infer_schema_length=None)


def _is_one(labels: pl.Series) -> Flags:
    return (labels == 1).to_numpy()
