"""A service that keeps up: how soon it is ready, what it costs idle, and how soon it alerts."""

import json
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from confluent_kafka import Consumer, Producer, TopicPartition
from prometheus_client import CollectorRegistry, ProcessCollector

from benchmarks.speed.stage import Stage, Workload
from benchmarks.speed.timing import print_headings, print_row
from benchmarks.speed.traffic import Traffic

_SECONDS = 20
_ALERTS_A_SECOND = 20


def idle(stage: Stage) -> None:
    command = stage.service(Workload(), stage.empty_topic(4))
    with _ready(command):  # an image ships the compiled code, which a first run leaves behind
        pass
    started = time.monotonic()
    with _ready(command) as process:
        ready, usage = time.monotonic() - started, CollectorRegistry()
        ProcessCollector(pid=lambda: process.pid, registry=usage)
        before = usage.get_sample_value("process_cpu_seconds_total")
        time.sleep(_SECONDS)
        share = (usage.get_sample_value("process_cpu_seconds_total") - before) / _SECONDS
        megabytes = usage.get_sample_value("process_resident_memory_bytes") / 2**20
    print_headings("Service", "Ready after", "Share of a core", "MB")
    print_row("Idle", f"{ready:.1f} s", f"{share:.1%}", f"{megabytes:.0f}")


def latency(stage: Stage) -> None:
    print_headings("Events a second", "Alerts", "Median from produce to alert", "99th percentile")
    for rate in 100, 10_000:
        events, alerts = stage.empty_topic(4), stage.empty_topic(1)
        records = list(Traffic(anomalous=_ALERTS_A_SECOND / rate).records(rate * _SECONDS, 0))
        sent = np.zeros(len(records))
        with _ready(stage.service(Workload(), events, "--alerts-topic", alerts)):
            sender = threading.Thread(target=_send, args=(stage.brokers, events, records, rate, sent))
            delays = [
                1000 * (arrived - sent[row]) for row, arrived in _arrivals(stage.brokers, alerts, sender)
            ]
        print_row(f"{rate:,}", len(delays), *(f"{delay:.1f} ms" for delay in np.percentile(delays, [50, 99])))


@contextmanager
def _ready(command: list[object]) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.PIPE, text=True) as process:
        try:
            next(line for line in process.stderr if json.loads(line)["message"] == "ready")
            yield process
        finally:
            process.terminate()


def _send(brokers: str, topic: str, records: list[tuple[str, bytes]], rate: int, sent: np.ndarray) -> None:
    producer = Producer({"bootstrap.servers": brokers, "linger.ms": 1})
    producer.list_topics(topic)
    started = time.monotonic() + 1
    for row, (key, value) in enumerate(records):
        if (early := started + row / rate - time.monotonic()) > 0.0005:
            time.sleep(early)
        sent[row] = time.monotonic()
        producer.produce(topic, value, key)
        producer.poll(0)  # frees the records that have been delivered
    producer.flush()


def _arrivals(brokers: str, topic: str, sender: threading.Thread) -> Iterator[tuple[int, float]]:
    """Start the sender, and yield the row of each alert's event with the time that the alert is read."""
    consumer = Consumer({"bootstrap.servers": brokers, "group.id": topic, "enable.auto.commit": False})
    consumer.assign([TopicPartition(topic, 0, 0)])
    sender.start()
    while (message := consumer.poll(1)) or sender.is_alive():
        if message:
            yield int(json.loads(message.value())["event_id"].removeprefix("t-")), time.monotonic()
    consumer.close()
