"""Topics, histories and models for the runs, each made once."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewTopic

from benchmarks.speed.timing import COMMAND, Cost, cost_of
from benchmarks.speed.traffic import Traffic

_FEW_EVENTS = 2000
_START_UPS = 2


@dataclass(frozen=True)
class Workload:
    traffic: Traffic = field(default_factory=Traffic)
    kind: str = "records"
    events: int = 2_000_000
    history: int = 100_000
    partitions: int = 4
    codec: str = "none"
    batch: int = 10_000
    """The most records in a producer's batch."""


class Stage:
    def __init__(self, brokers: str, folder: Path, scale: float) -> None:
        self.brokers, self.folder, self._scale = brokers, folder, scale
        self._admin = AdminClient({"bootstrap.servers": brokers})
        self._names = (f"run-{number}" for number in itertools.count())
        self._topics: dict[tuple[Workload, int], str] = {}

    def scaled(self, events: int) -> int:
        return round(events * self._scale)

    def drain(self, workload: Workload, command: Callable[[str, int], list[object]]) -> tuple[Cost, Cost]:
        """The cost of all the workload's events, and of starting and stopping, which is a run on a few."""

        def cost(events: int) -> Cost:
            return cost_of(command(self.topic(workload, events), events))

        start_up = min((cost(_FEW_EVENTS) for _ in range(_START_UPS)), key=lambda cost: cost.cpu)
        return cost(self.scaled(workload.events) + _FEW_EVENTS), start_up

    def service(self, workload: Workload, topic: str, *flags: object, group: str = "") -> list[object]:
        """The real command with its defaults, in a new group."""
        group = group or next(self._names)
        where = ["--brokers", self.brokers, "--topic", topic, "--group", group, "--metrics-port", 0]
        return [COMMAND, "run", "--model", self.model(workload), *where, *flags]

    def history(self, workload: Workload) -> Path:
        traffic = replace(workload.traffic, broken=0.0, anomalous=0.0, avro=False)
        path = self.folder / f"history-{hash((traffic, workload.history)):x}.parquet"
        if not path.exists():
            traffic.table(workload.history).write_parquet(path)
        return path

    def model(self, workload: Workload) -> Path:
        history = self.history(workload)
        folder = history.with_suffix(f".{workload.kind}")
        if not folder.exists():
            roles = ["--kind", workload.kind, "--id", "id", "--entity", "customer", "--time", "time"]
            cost_of([COMMAND, "train", history, "--model", folder, *roles])
        return folder

    def empty_topic(self, partitions: int) -> str:
        name = next(self._names)
        self._admin.create_topics([NewTopic(name, partitions)])[name].result()
        return name

    def topic(self, workload: Workload, events: int) -> str:
        if (workload, events) not in self._topics:
            topic = self._topics[workload, events] = self.empty_topic(workload.partitions)
            options = {"compression.type": workload.codec, "batch.num.messages": workload.batch}
            producer = Producer({"bootstrap.servers": self.brokers, **options})
            for count, (key, value) in enumerate(workload.traffic.records(events, workload.history), 1):
                producer.produce(topic, value, key)
                if count % 20_000 == 0:
                    producer.flush()
            producer.flush()
        return self._topics[workload, events]
