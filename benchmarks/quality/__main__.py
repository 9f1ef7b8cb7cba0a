"""python -m benchmarks.quality DATA: print the table of detection quality, in Markdown."""

import argparse
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from benchmarks.quality.cases import SETS
from benchmarks.quality.contenders import OURS, PEERS
from benchmarks.quality.table import Row, Trial, markdown, rows


def main() -> None:
    options = _options()
    contenders = [OURS] if options.ablate else options.contenders
    table: list[Row] = []
    # Spawned, because polars can deadlock in a forked process.
    with ProcessPoolExecutor(options.jobs, get_context("spawn")) as pool:
        for name in options.sets:
            trials = [
                Trial(name, case, seed, contenders, options.ablate, options.cache)
                for case in SETS[name](options.data / name)
                for seed in range(options.seeds)
            ]
            table += rows(name, list(zip(trials, pool.map(Trial.run, trials), strict=True)))
    print(markdown(table))


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with a folder for each set")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    columns = parser.add_mutually_exclusive_group()
    columns.add_argument("--contenders", nargs="+", choices=[OURS, *PEERS], default=[OURS, *PEERS])
    columns.add_argument("--ablate", action="store_true", help="in place of peers, each signal off in turn")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=1, help="the number of processes that run cases")
    parser.add_argument(
        "--cache", type=Path, help="keep trained models here and reuse them; empty it when training changes"
    )
    options = parser.parse_args()
    if absent := [name for name in options.sets if not (options.data / name).is_dir()]:
        parser.error(f"{options.data} has no folder for {', '.join(absent)}; choose others with --sets")
    return options


if __name__ == "__main__":
    main()
