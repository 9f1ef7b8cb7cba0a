"""A consumer byte quota, on a broker of its own, since it would throttle every other test."""

import time

from kafka.protocol.admin.client_quotas import AlterClientQuotasRequest

from stream_detector.transport.cluster import CLIENT_ID
from tests.service.test_sensors import readings, sensors_model  # noqa: F401
from tests.support.kafka import Kafka, local_broker
from tests.support.pipeline import Pipeline


def set_quota(kafka, bytes_a_second):
    change = ([("client-id", CLIENT_ID)], [("consumer_byte_rate", float(bytes_a_second), False)])

    async def send():
        return await kafka.admin._manager.send(
            AlterClientQuotasRequest(entries=[change], validate_only=False)
        )

    assert not kafka.admin._manager.run(send).entries[0].error_code


def test_a_quota_is_named_and_shows_as_lag_and_not_as_silence(tmp_path, start, sensors_model):  # noqa: F811
    with local_broker(tmp_path / "kafka") as broker, Kafka(broker.address) as kafka:
        set_quota(kafka, 4000)  # the broker withholds any batch of more than ten seconds' worth
        pipeline = Pipeline(kafka, start, sensors_model).create(retention_ms=-1)
        service = pipeline.run().ready()
        pipeline.send(readings(range(30), seed=1, interval=1), key="device")
        service.reaches("events_total", 90)
        pipeline.send(
            readings(range(30, 330), seed=2, interval=1), key="device", batch_size=1 << 20, linger_ms=5000
        )

        service.until(lambda: "quota" in service.get("/readyz")[1])
        service.reaches("lag_records", 900)
        pipeline.send(readings(range(330, 340), seed=3, interval=1), key="device")
        service.reaches("lag_records", 930)
        time.sleep(8)  # long enough for sensors that report each second to count as silent
        assert not [alert for alert in pipeline.alerts() if alert["kind"] == "silence"]
        assert {entry["cause"] for entry in service.logs("stalled")} == {"quota"}

        set_quota(kafka, 1 << 30)
        service.reaches("events_total", 1020).reaches("lag_records", 0).ready()
        assert "cannot reach" not in service.stderr
