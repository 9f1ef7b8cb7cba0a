"""When Kafka refuses writes or goes away, that shows, and nothing undelivered is committed."""

from tests.support.disturbances import stop_broker
from tests.support.kafka import Kafka, local_broker
from tests.support.payments import outrageous, payments
from tests.support.pipeline import Pipeline
from tests.support.processes import eventually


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
    service.reaches("lag_records", 30_000)
    pipeline.send(flood[:100])
    flood += flood[:100]
    service.reaches("lag_records", 30_100)

    kafka.topic(name=pipeline.alerts_topic)
    service.until(pipeline.is_committed)
    service.reaches("lag_records", 0)
    assert kafka.count(pipeline.alerts_topic) == service.ready().metric("alerts_total") == len(flood)


def test_a_few_undelivered_alerts_count_as_lag(pipeline, kafka):
    service = pipeline.create().run().ready()
    kafka.delete(pipeline.alerts_topic)
    pipeline.send([outrageous(event) for event in payments(5)])
    service.reaches("stalled", 1, cause="publishing").reaches("lag_records", 5)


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
