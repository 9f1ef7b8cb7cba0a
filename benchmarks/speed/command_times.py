"""Training, the commands that read files, and the Python API, on few events and on many."""

import timeit
from functools import partial
from pathlib import Path

import polars as pl

from benchmarks.speed.stage import Stage, Workload
from benchmarks.speed.timing import COMMAND, Cost, cost_of, peer, print_headings, print_row
from benchmarks.speed.traffic import Traffic
from stream_detector import Detector, load

_SIZES = [(3, 1), (3, 2_000_000), (500, 1), (500, 50_000)]


def training(stage: Stage) -> None:
    print_headings("Training on a CSV of 30 fields", "Seconds", "CPU seconds", "Peak MB")
    for rows in stage.scaled(1_000_000), stage.scaled(10_000_000):
        history = _written(stage, Traffic(numbers=26), rows, ".csv")
        command = [COMMAND, "train", history, "--model", history.with_suffix(""), "--ignore", "customer"]
        print_row(f"{rows:,} rows", *_cells(cost_of(command)))


def peer_training(stage: Stage) -> None:
    rows = stage.scaled(1_000_000)
    print_headings("PyOD's AutoEncoder on the same file", "Seconds", "CPU seconds", "Peak MB")
    history = _written(stage, Traffic(numbers=26), rows, ".csv")
    print_row(f"{rows:,} rows", *_cells(cost_of(peer("pyod_training", history))))


def commands(stage: Stage) -> None:
    print_headings("Seconds", *(f"{rows:,} of {numbers} numbers" for numbers, rows in _SIZES))
    columns = [_commands(stage, numbers, max(stage.scaled(rows), 1)) for numbers, rows in _SIZES]
    for name in columns[0]:
        print_row(f"`{name}`", *(f"{cost_of(column[name]).wall:.2f}" for column in columns))


def python_api(stage: Stage) -> None:
    print_headings("`Detector.score`, microseconds an event", "1 event", "100", "10,000")
    for numbers in 3, 12, 500:
        workload = _workload(numbers)
        score, table = Detector(load(stage.model(workload))).score, workload.traffic.table(10_000)
        for form, events in ("dicts", table.to_dicts()), ("a table", table):
            times = (
                min(timeit.repeat(partial(score, events[:rows]), number=1, repeat=4 + 200 // rows)) / rows
                for rows in (1, 100, 10_000)
            )
            print_row(f"{numbers} numbers, as {form}", *(f"{seconds * 1e6:,.1f}" for seconds in times))


def _commands(stage: Stage, numbers: int, rows: int) -> dict[str, list[object]]:
    workload = _workload(numbers)
    model = ["--model", stage.model(workload)]
    csv, lines, parquet = (
        _written(stage, workload.traffic, rows, suffix) for suffix in (".csv", ".jsonl", ".parquet")
    )
    arguments = {
        "--help": ["--help"],
        "score CSV": ["score", csv, *model, "--output", "scores.csv"],
        "score JSONL": ["score", lines, *model, "--output", "scores.jsonl"],
        "score Parquet": ["score", parquet, *model, "--output", "scores.parquet"],
        "run --input": ["run", "--input", lines, *model],
        "encode": ["encode", parquet, *model, "--output", "codes.parquet"],
        "report": ["report", parquet, *model, "--output", "report.html"],
        "replay": ["replay", csv, "--brokers", stage.brokers, "--topic", stage.empty_topic(4)],
    }
    return {name: [COMMAND, *rest] for name, rest in arguments.items()}


def _workload(numbers: int) -> Workload:
    return Workload(Traffic(numbers=numbers), history=20_000)


def _written(stage: Stage, traffic: Traffic, rows: int, suffix: str) -> Path:
    path = stage.folder / f"events-{traffic.numbers}-{rows}{suffix}"
    if path.exists():
        return path
    with path.open("wb") as file:
        if suffix == ".parquet":
            pl.concat(traffic.tables(rows)).write_parquet(file)
            return path
        for number, table in enumerate(traffic.tables(rows)):
            text = table.write_csv(include_header=not number) if suffix == ".csv" else table.write_ndjson()
            file.write(text.encode())
    return path


def _cells(cost: Cost) -> tuple[str, ...]:
    return f"{cost.wall:.1f}", f"{cost.cpu:.1f}", f"{cost.megabytes:.0f}"
