"""python -m benchmarks.quality DATA: print the table of detection quality, in Markdown."""

import argparse
import sys
from pathlib import Path

import numpy as np

from benchmarks.quality.cases import SETS, Case
from benchmarks.quality.contenders import CONTENDERS, UNSEEDED
from benchmarks.quality.measures import MEASURES, Results, auroc, average_precision


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with a folder for each set")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()

    print("| Set | Figure |", " | ".join(options.contenders), "|")
    print("|---|---|" + "---:|" * len(options.contenders))
    for name in options.sets:
        cases = list(SETS[name](options.data / name))
        runs = [
            [_run(contender, cases, seed) for seed in range(1 if contender in UNSEEDED else options.seeds)]
            for contender in options.contenders
        ]
        for figure, measure in MEASURES[name].items():
            cells = (_cell([measure(results) for results in seeds]) for seeds in runs)
            print(f"| {name} | {figure} |", " | ".join(cells), "|", flush=True)


def _run(contender: str, cases: list[Case], seed: int) -> Results:
    results = []
    for case in cases:
        results.append((case, CONTENDERS[contender](case, seed)))
        figures = f"AUROC {auroc(results[-1:]):.3f}, AP {average_precision(results[-1:]):.3f}"
        print(f"{contender}, {case.name}, seed {seed}: {figures}", file=sys.stderr)
    return results


def _cell(values: list[float | None]) -> str:
    measured = [value for value in values if value is not None]
    if not measured:
        return ""
    return f"{np.mean(measured):.{3 if max(measured) <= 1 else 1}f}"


if __name__ == "__main__":
    main()
