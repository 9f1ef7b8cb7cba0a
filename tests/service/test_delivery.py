"""Nothing is lost, and no score changes, whatever happens to the process or the broker."""

from tests.support.disturbances import kill_repeatedly, shuffle_members, stop_broker, traffic
from tests.support.kafka import Kafka, local_broker
from tests.support.payments import outrageous, payments
from tests.support.pipeline import Pipeline
from tests.support.processes import eventually


def test_kills_at_random_moments_change_no_alert(pipeline):
    with traffic(pipeline.create(2), payments(20_000), rate=500):
        kill_repeatedly(pipeline, times=3)
    pipeline.drain()
    pipeline.assert_undisturbed(duplicates=True)
    assert pipeline.live_checkpoints() == {pipeline.pointer(partition)["id"] for partition in range(2)}


def test_instances_that_join_freeze_and_leave_change_no_alert(pipeline):
    with traffic(pipeline.create(4), payments(20_000), rate=500):
        survivor = shuffle_members(pipeline, partitions=4)
    survivor.until(pipeline.is_committed)
    pipeline.assert_undisturbed(duplicates=True)
    assert survivor.metric("state_resets_total") == 0


def test_sigterm_and_rebalances_under_load_repeat_no_alert(pipeline):
    with traffic(pipeline.create(2), payments(20_000), rate=1000):
        first = pipeline.run().ready()
        second = pipeline.run().ready()
        second.until(lambda: second.metric("events_total") > 200)
        first.stop()
        second.reaches("partitions", 2)
        assert second.metric("commit_failures_total") == 0
        second.stop()
    last = pipeline.drain()
    pipeline.assert_undisturbed()
    assert [entry["replayed"] for entry in last.logs("restored")] == [0, 0]


def test_a_topic_that_is_quiet_for_longer_than_the_group_timeout_keeps_its_member(pipeline):
    first, second = map(outrageous, payments(2))
    service = pipeline.create().run(session_timeout=3).ready()
    pipeline.send([first])
    service.until(pipeline.is_committed)
    quiet_since = service.metric("last_progress_timestamp_seconds")
    service.until(lambda: service.metric("last_progress_timestamp_seconds") > quiet_since + 4)
    pipeline.send([second])
    service.until(pipeline.is_committed)
    assert (service.metric("rebalances_total"), service.metric("commit_failures_total")) == (1, 0)
    pipeline.assert_undisturbed()


def test_a_refused_alert_stops_the_service_with_no_commit_past_it(pipeline, kafka):
    kafka.topic(name=pipeline.alerts_topic, max_message_bytes=100)
    pipeline.create().send([outrageous(event) for event in payments(5)])
    assert pipeline.alerts_topic in pipeline.run().fails()
    assert kafka.committed(pipeline.group) == {0: 0}
    kafka.configure(pipeline.alerts_topic, max_message_bytes=100_000)
    eventually(lambda: pipeline.run(until_caught_up=True).wait() == 0)
    pipeline.assert_undisturbed()


def test_when_alerts_cannot_be_written_lag_grows_and_memory_does_not(pipeline, kafka):
    service = pipeline.create().run().ready()
    kafka.delete(pipeline.alerts_topic)
    flood = [outrageous(event) | {"card": f"new-{index}"} for index, event in enumerate(payments(30_000))]
    pipeline.send(flood)
    service.reaches("stalled", 1, cause="publishing")
    status, reason = service.get("/readyz")
    assert status == 503 and pipeline.alerts_topic in reason
    assert service.metric("events_total") < 20_000
    assert kafka.committed(pipeline.group) == {0: 0}

    kafka.topic(name=pipeline.alerts_topic)
    service.until(pipeline.is_committed)
    assert kafka.count(pipeline.alerts_topic) == service.ready().metric("alerts_total") == len(flood)


def test_a_broker_outage_is_visible_and_passes_by_itself(start, payments_model, tmp_path):
    events = payments(3000)
    with local_broker(tmp_path / "kafka") as broker, Kafka(broker.address) as kafka:
        pipeline = Pipeline(kafka, start, payments_model).create(2)
        service = pipeline.run().ready()
        pipeline.send(events[:1500])
        stop_broker(broker, service, seconds=0)
        pipeline.send(events[1500:])
        service.until(pipeline.is_committed)
        pipeline.assert_undisturbed(duplicates=True)
        assert service.metric("state_resets_total") == 0
