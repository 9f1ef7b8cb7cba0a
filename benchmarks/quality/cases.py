"""The public data sets, each split into history and labelled events by its publisher's protocol."""

from collections.abc import Callable, Iterator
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


def adbench(folder: Path) -> Iterator[Case]:
    for place in sorted(folder.iterdir(), key=lambda path: path.name.lower()):
        history, events = _pair(place)
        yield Case(place.name, history, [events], _true(events["label"]))


def ulb_cards(folder: Path) -> Iterator[Case]:
    history, events = _pair(folder)
    yield Case(folder.name, history, [events], _true(events["Class"]), {"label": "Class"})


def har(folder: Path) -> Iterator[Case]:
    history, events = _pair(folder)
    for activity in history["activity"].unique().sort():
        others = history.filter(pl.col("activity") != activity)
        labels = (events["activity"] == activity).to_numpy()
        yield Case(activity, others, [events], labels, {"ignore": ["subject", "activity"]})


def fraud_handbook(folder: Path) -> Iterator[Case]:
    history, events = _pair(folder)
    roles = {"id": "TRANSACTION_ID", "entity": ["CUSTOMER_ID"], "time": "TX_DATETIME", "label": "TX_FRAUD"}
    settings = {"kind": "transactions", **roles}
    yield Case(folder.name, history, [events], _true(events["TX_FRAUD"]), settings, _true(events["IN_TEST"]))


def ibm_cards(folder: Path) -> Iterator[Case]:
    history, events = _pair(folder)
    settings = {"kind": "transactions", "entity": ["Card"], "time": "Timestamp", "label": "Is Fraud?"}
    yield Case(folder.name, history, [events], (events["Is Fraud?"] == "Yes").to_numpy(), settings)


def skab(folder: Path) -> Iterator[Case]:
    settings = {"kind": "sensors", "time": "datetime", "ignore": ["anomaly", "changepoint"]}
    for path in sorted(folder.glob("*/*.csv")):
        table = _read(path, ";")
        history, events = table[:_SKAB_HISTORY_ROWS], table[_SKAB_HISTORY_ROWS:]
        yield Case(f"{path.parent.name}/{path.stem}", history, [events], _true(events["anomaly"]), settings)


def tennessee_eastman(folder: Path) -> Iterator[Case]:
    """The normal run and the faulty rows count; the calm start of each faulty run does not."""
    normal, faults = _read(folder / "normal.csv.gz"), [_read(path) for path in sorted(folder.glob("fault*"))]
    labels = np.concatenate([np.zeros(normal.height, np.bool_), *(_true(run["label"]) for run in faults)])
    counted = labels | (np.arange(len(labels)) < normal.height)
    history = _read(folder / "history.csv.gz")
    yield Case(folder.name, history, [normal, *faults], labels, {"kind": "sensors"}, counted)


def smd(folder: Path) -> Iterator[Case]:
    for place in sorted(path for path in folder.iterdir() if path.is_dir()):
        history, events = _pair(place)
        causes = {}
        for line in (place / "causes.txt").read_text().split():
            rows, metrics = line.split(":")
            first, last = map(int, rows.split("-"))
            causes |= {row: {f"m{at}" for at in metrics.split(",")} for row in range(first - 1, last)}
        yield Case(place.name, history, [events], _true(events["label"]), {"kind": "sensors"}, causes=causes)


SETS: dict[str, Callable[[Path], Iterator[Case]]] = {
    load.__name__: load
    for load in (adbench, ulb_cards, har, fraud_handbook, ibm_cards, skab, tennessee_eastman, smd)
}


def _pair(folder: Path) -> tuple[pl.DataFrame, pl.DataFrame]:
    return _read(next(folder.glob("history.csv*"))), _read(next(folder.glob("events.csv*")))


def _read(path: Path, separator: str = ",") -> pl.DataFrame:
    return pl.read_csv(path, separator=separator, infer_schema_length=None)


def _true(labels: pl.Series) -> Flags:
    return (labels == 1).to_numpy()
