"""Failures that both the quick tests and the long ones put the service through."""

import random
import signal
import threading
import time
from contextlib import contextmanager

from tests.support.payments import encoded
from tests.support.processes import PATIENCE_SECONDS


@contextmanager
def traffic(pipeline, events, rate, key="card"):
    """Send events at about `rate` a second while the block runs, from the start again if they run out."""
    stop, values = threading.Event(), encoded(events)

    def send():
        with pipeline.kafka.producer() as producer:
            sent, started = 0, time.monotonic()
            while not stop.wait(0.02):
                for index in range(sent, sent := int((time.monotonic() - started) * rate)):
                    row = index % len(events)
                    producer.send(pipeline.topic, values[row], events[row][key].encode())

    thread = threading.Thread(target=send, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(PATIENCE_SECONDS)  # with no broker, the producer would wait for ever


def kill_repeatedly(pipeline, times, seed=0):
    """Checkpoints come often, so that kills fall before, during and after them."""
    chance = random.Random(seed)
    for _ in range(times):
        service = pipeline.run(session_timeout=2, checkpoint_interval=chance.choice([0.05, 0.7, 60]))
        if chance.random() < 0.8:
            service.ready()
        else:
            service.until(lambda: service.logs("started"))  # noqa: B023
        time.sleep(chance.uniform(0, 2))  # the moment is the point: nothing is being waited for
        service.kill()


def owned(service):
    return sorted(int(sample.labels["partition"]) for sample in service.samples("lag_records"))


def shuffle_members(pipeline, partitions):
    """A second instance joins, is frozen past the group's timeout, comes back, and then the first leaves."""
    everything = list(range(partitions))

    def shared():
        return owned(first) and owned(second) and sorted(owned(first) + owned(second)) == everything

    def scores_more(service):
        before = service.metric("events_total")
        service.until(lambda: service.metric("events_total") > before + 100)

    first = pipeline.run(session_timeout=3, checkpoint_interval=1).ready()
    second = pipeline.run(session_timeout=3).ready()
    first.until(shared)
    scores_more(second)
    second.signal(signal.SIGSTOP)
    first.until(lambda: owned(first) == everything)
    scores_more(first)
    second.signal(signal.SIGCONT)
    second.until(shared)
    scores_more(second)
    first.stop()
    second.until(lambda: owned(second) == everything)
    return second


def stop_broker(broker, service, seconds):
    """Returns the service's memory before the outage and at its end."""
    before = service.metric("process_resident_memory_bytes")
    broker.kill()
    resume = time.monotonic() + seconds
    causes = "kafka", "publishing"  # the second, if the broker died with a checkpoint on its way
    service.until(lambda: any(service.metric("stalled", cause=cause) for cause in causes))
    service.until(lambda: time.monotonic() > resume)
    assert service.get("/healthz")[0] == 200 and service.get("/readyz")[0] == 503
    after = service.metric("process_resident_memory_bytes")
    broker.launch()
    broker.wait_until_ready()
    service.ready()
    return before, after
