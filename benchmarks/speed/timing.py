"""What a process costs."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

COMMAND = Path(sys.executable).with_name("stream-detector")
# A child's peak memory starts from its parent's, so it is started by a small one, which reports on it.
_WATCHER = """
import resource, subprocess, sys
code = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
sys.exit(code)
"""


@dataclass(frozen=True)
class Cost:
    cpu: float
    wall: float
    """Seconds, both."""
    megabytes: float

    def __sub__(self, start_up: Self) -> "Cost":
        return Cost(self.cpu - start_up.cpu, self.wall - start_up.wall, self.megabytes)


def cost_of(command: Sequence[object]) -> Cost:
    started = time.monotonic()
    with tempfile.TemporaryDirectory() as scratch:
        done = subprocess.run(
            [sys.executable, "-S", "-c", _WATCHER, *map(str, command)],
            capture_output=True,
            text=True,
            cwd=scratch,
            env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])},
        )
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{done.stderr[-3000:]}")
    cpu, megabytes = map(float, done.stdout.split())
    return Cost(cpu, time.monotonic() - started, megabytes)


def peer(name: str, *arguments: object) -> list[object]:
    return [sys.executable, "-m", f"benchmarks.speed.peers.{name}", *arguments]


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_headings(*headings: str) -> None:
    print()
    print_row(*headings)
    print("|---|" + "---:|" * (len(headings) - 1))
