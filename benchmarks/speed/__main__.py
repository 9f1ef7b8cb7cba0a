"""python -m benchmarks.speed [SECTION]...: start Kafka, and print tables of speed in Markdown."""

import argparse
import tempfile
from pathlib import Path

from benchmarks.speed.command_times import commands, peer_training, python_api, training
from benchmarks.speed.responsiveness import idle, latency
from benchmarks.speed.stage import Stage
from benchmarks.speed.throughput import group, kinds, peers, shapes
from deploy.kafka.broker import Broker

SECTIONS = {
    section.__name__: section
    for section in (peers, kinds, shapes, group, latency, idle, training, peer_training, commands, python_api)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=["peers"], help=f"any of {', '.join(SECTIONS)}")
    parser.add_argument("--scale", type=float, default=1, help="multiplies every count of events")
    options = parser.parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"there is no section {unknown.pop()}")
    with tempfile.TemporaryDirectory() as folder, Broker(Path(folder, "kafka")) as broker:
        stage = Stage(broker.address, Path(folder), options.scale)
        for name in options.sections:
            SECTIONS[name](stage)


if __name__ == "__main__":
    main()
