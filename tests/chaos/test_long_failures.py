"""The long forms of the delivery tests. Each prints the figures that docs/delivery.md quotes."""

import os
import statistics
import time
from contextlib import ExitStack
from functools import partial

import polars as pl
import pytest

from deploy.kafka.broker import free_port
from stream_detector.simulation.events import simulate
from tests.support.disturbances import kill_repeatedly, stop_broker, traffic
from tests.support.kafka import Kafka, local_broker
from tests.support.payments import outrageous, payments
from tests.support.pipeline import Pipeline

pytestmark = pytest.mark.chaos
MEMORY = "process_resident_memory_bytes"
SOAK_MINUTES = float(os.environ.get("SOAK_MINUTES") or 20)


def assert_nothing_lost(pipeline):
    pipeline.assert_undisturbed(duplicates=True)
    alerts = pipeline.alerts()
    distinct = len({alert["id"] for alert in alerts})
    events = pipeline.kafka.count(pipeline.topic)
    print(
        f"\n{events:,} events, {distinct:,} alerts, none lost or changed, {len(alerts) - distinct:,} repeated"
    )


def test_twenty_kills(pipeline):
    with traffic(pipeline.create(4), payments(100_000), rate=1000):
        kill_repeatedly(pipeline, times=20)
    pipeline.drain()
    assert_nothing_lost(pipeline)
    assert pipeline.live_checkpoints() == {pipeline.pointer(partition)["id"] for partition in range(4)}


def test_the_only_broker_dies_for_thirty_seconds(start, payments_model, tmp_path):
    with local_broker(tmp_path / "kafka") as broker, Kafka(broker.address) as kafka:
        pipeline = Pipeline(kafka, start, payments_model).create(4)
        service = pipeline.run(checkpoint_interval=1).ready()
        with traffic(pipeline, payments(100_000), rate=1000):
            service.until(lambda: service.metric("events_total") > 5000)
            before, after = stop_broker(broker, service, seconds=30)
        service.until(pipeline.is_committed)
        assert_nothing_lost(pipeline)
        print(f"memory {before / 1e6:.0f} MB before and {after / 1e6:.0f} MB at the end of the outage")
        assert after < before + 30e6 and service.metric("state_resets_total") == 0


def test_each_of_three_brokers_dies_in_turn(start, payments_model, tmp_path):
    controllers = {node: free_port() for node in (1, 2, 3)}
    replicated = {
        "default.replication.factor": 3,
        "offsets.topic.replication.factor": 3,
        "min.insync.replicas": 2,
    }
    with ExitStack() as stack:
        options = {"properties": replicated, "controllers": controllers}
        brokers = [local_broker(tmp_path / str(node), node=node, **options) for node in controllers]
        for broker in brokers:
            stack.callback(broker.kill)
            broker.launch()
        for broker in brokers:
            broker.wait_until_ready()
        kafka = stack.enter_context(Kafka(",".join(broker.address for broker in brokers)))
        pipeline = Pipeline(kafka, start, payments_model).create(6)
        service = pipeline.run(checkpoint_interval=2).ready()

        def is_committed_past(ends):
            return all(offset > ends[key] for key, offset in kafka.committed(pipeline.group).items())

        def in_sync():
            return all(len(entry["isr_nodes"]) == 3 for entry in kafka.describe(pipeline.topic)["partitions"])

        with traffic(pipeline, payments(100_000), rate=300):
            for broker in brokers:
                broker.kill()
                killed = time.monotonic()
                service.until(partial(is_committed_past, kafka.ends(pipeline.topic)))
                print(f"\nevery partition committed again {time.monotonic() - killed:.0f} s after a kill")
                broker.launch()
                broker.wait_until_ready()
                service.until(in_sync)
        service.until(pipeline.is_committed)
        assert_nothing_lost(pipeline)
        assert service.metric("state_resets_total") == 0


def test_a_million_entities_checkpoint_and_restore_without_losing_membership(
    pipeline, kafka, start, tmp_path
):
    cards = pl.format("card-{}", pl.int_range(pl.len()) + 1000)
    events = pl.concat([simulate("transactions", 100_000, anomalies=0, seed=5, entities=60)] * 10)
    events.with_columns(card=cards).write_parquet(tmp_path / "events.parquet")
    pipeline.create()
    start("replay", tmp_path / "events.parquet", brokers=kafka.address, topic=pipeline.topic).succeeds()
    options = {"session_timeout": 6, "log_level": "debug", "alert_rate": 0.001}
    first = pipeline.run(**options)
    first.until(pipeline.is_committed, seconds=600)
    first.until(lambda: first.metric("entities") >= 1_000_000)
    pause = first.stop().logs("checkpointed")[-1]["seconds"]
    assert pipeline.pointer()["offset"] == 1_000_000 and len(first.logs("ready")) == 1

    second = pipeline.run(**options).ready()
    pipeline.send(payments(100))
    second.until(pipeline.is_committed)
    assert second.metric("entities") >= 1_000_000
    assert (second.metric("rebalances_total"), second.metric("state_resets_total")) == (1, 0)
    size, restore = second.metric("checkpoint_bytes"), second.logs("restored")[0]["seconds"]
    print(f"\n{size / 1e6:.0f} MB stored, pause {pause} s, restore {restore} s")


def test_every_event_is_anomalous(pipeline, kafka):
    """Each from a new card, so entities and incidents grow too, up to their own limits."""
    flood = [outrageous(event) | {"card": f"new-{index}"} for index, event in enumerate(payments(50_000))]
    service, peaks = pipeline.create(4).run().ready(), []
    for round_ in range(6):
        pipeline.send([event | {"card": f"{event['card']}-{round_}"} for event in flood])
        peaks.append(service.metric(MEMORY))
    service.until(lambda: peaks.append(service.metric(MEMORY)) or pipeline.is_committed(), seconds=600)
    alerts = kafka.count(pipeline.alerts_topic)
    print(f"\n{6 * len(flood):,} events, {alerts:,} alerts, peak memory {max(peaks) / 1e6:.0f} MB")
    assert alerts == 6 * len(flood) and max(peaks) < 800e6


def test_one_event_a_minute(pipeline):
    service = pipeline.create().run(session_timeout=None).ready()
    for count, event in enumerate(payments(3)):
        time.sleep(60 if count else 0)
        pipeline.send([outrageous(event)])
        service.until(pipeline.is_committed)
    joins, failures = service.metric("rebalances_total"), service.metric("commit_failures_total")
    service.stop()
    assert_nothing_lost(pipeline)
    print(f"{joins - 1:.0f} rebalances, {failures:.0f} failed commits")
    assert (joins, failures) == (1, 0)


def test_memory_stays_flat_through_a_soak(pipeline):
    events = payments(100_000)
    for event in events[::100]:
        event["amount"] = "unreadable"
    service, readings = pipeline.create(4).run(checkpoint_interval=10).ready(), []
    with traffic(pipeline, events, rate=500):
        for _ in range(120):
            time.sleep(SOAK_MINUTES * 60 / 120)
            readings.append(service.metric(MEMORY))
    service.until(pipeline.is_committed)
    early, late = statistics.median(readings[24:36]), statistics.median(readings[-12:])
    print(
        f"\nmemory {early / 1e6:.1f} MB at minute {0.25 * SOAK_MINUTES:g}"
        f" and {late / 1e6:.1f} MB at minute {0.95 * SOAK_MINUTES:g}"
    )
    assert late < early * 1.05
    assert (service.metric("rebalances_total"), service.metric("commit_failures_total")) == (1, 0)
    assert_nothing_lost(pipeline)
