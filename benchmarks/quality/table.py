"""Running the cases of a set, and laying its figures out as rows of a table."""

import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.quality.ablation import ablations
from benchmarks.quality.cases import Case
from benchmarks.quality.contenders import OURS, PEERS, UNSEEDED, Scores, score, train
from benchmarks.quality.measures import MEASURES, Measure


@dataclass(frozen=True)
class Trial:
    """One case with one seed."""

    set_name: str
    case: Case
    seed: int
    contenders: Sequence[str]
    ablate: bool
    cache: Path | None

    def run(self) -> dict[str, Scores]:
        """The scores for each column of the table."""
        started, columns = time.process_time(), {}
        for contender in self.contenders:
            if contender == OURS:
                model = train(self.case, self.seed, self.cache and self.cache / self.set_name)
                columns[OURS] = score(model, self.case)
                for signal, ablated in ablations(model).items() if self.ablate else ():
                    columns[f"No {signal}"] = score(ablated, self.case)
            elif self.seed == 0 or contender not in UNSEEDED:
                columns[contender] = PEERS[contender](self.case, self.seed)
        seconds = time.process_time() - started
        print(f"{self.set_name}, {self.case.name}, seed {self.seed}: {seconds:.1f} s", file=sys.stderr)
        return columns


Finished = Sequence[tuple[Trial, dict[str, Scores]]]


class Row(NamedTuple):
    set_name: str
    figure: str
    part: str
    cells: dict[str, float | None]


def rows(set_name: str, finished: Finished) -> Iterator[Row]:
    design = [(trial, scores) for trial, scores in finished if not trial.case.set_aside]
    set_aside = [(trial, scores) for trial, scores in finished if trial.case.set_aside]
    parts = {"all": finished, "design": design, "set aside": set_aside} if set_aside else {"all": finished}
    columns = dict.fromkeys(column for _, scores in finished for column in scores)
    for figure, measure in MEASURES[set_name].items():
        for part, trials in parts.items():
            yield Row(set_name, figure, part, {name: _cell(measure, name, trials) for name in columns})


def markdown(table: Sequence[Row]) -> str:
    columns = list(dict.fromkeys(column for row in table for column in row.cells))
    lines = [["Set", "Figure", "Part", *columns], ["---"] * 3 + ["---:"] * len(columns)]
    for row in table:
        cells = (_number(row.cells.get(column)) for column in columns)
        lines.append([row.set_name, row.figure, row.part, *cells])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cell(measure: Measure, column: str, finished: Finished) -> float | None:
    """The mean over seeds. A model that never had the signal that is off counts as it is."""
    by_seed: dict[int, list[tuple[Case, Scores]]] = {}
    for trial, scores in finished:
        if trial.seed == 0 or column not in UNSEEDED:
            by_seed.setdefault(trial.seed, []).append((trial.case, scores.get(column) or scores[OURS]))
    values = map(measure, by_seed.values())
    measured = [value for value in values if value is not None]
    return float(np.mean(measured)) if measured else None


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:.{3 if abs(value) <= 1 else 1}f}"
