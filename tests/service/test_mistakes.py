"""A user's mistake is one line with its cause and cure."""

import socket

import pytest

from deploy.kafka.broker import free_port
from stream_detector.errors import UserError
from stream_detector.settings.kafka import ConnectionSettings
from stream_detector.transport.cluster import Cluster
from stream_detector.transport.topics import Topics
from tests.support.payments import encoded, payments


def only_line(process):
    line = process.fails()
    assert process.stderr == line + "\n"
    return line


def test_a_missing_topic_is_named_and_not_created(pipeline, kafka):
    assert f"topic {pipeline.topic} does not exist" in only_line(pipeline.run())
    assert not kafka.exists(pipeline.topic) and not kafka.exists(pipeline.alerts_topic)


def test_no_broker(start, payments_model):
    address = f"127.0.0.1:{free_port()}"
    line = only_line(start("run", model=payments_model, brokers=address, connect_timeout=0.5, metrics_port=0))
    assert f"cannot reach Kafka at {address}" in line and "--brokers" in line


@pytest.mark.parametrize("protocol", ["PLAINTEXT", "SSL"])
def test_a_server_that_never_answers(protocol):
    with socket.create_server(("127.0.0.1", 0)) as mute, pytest.raises(UserError, match="cannot reach"):
        address = f"127.0.0.1:{mute.getsockname()[1]}"
        Topics(Cluster(ConnectionSettings(brokers=address, security_protocol=protocol, connect_timeout=0.3)))


def test_the_metrics_port_is_taken(pipeline):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--metrics-port" in only_line(pipeline.run(metrics_port=taken.getsockname()[1]))


def test_no_model(pipeline, tmp_path):
    assert "no model in" in only_line(pipeline.run(model=tmp_path / "absent"))


def test_a_checkpoint_topic_that_would_expire_them(pipeline, kafka):
    kafka.topic(name=pipeline.checkpoint_topic)
    assert "cleanup.policy=compact" in only_line(pipeline.create().run())


def test_a_misspelt_key_sends_nothing(pipeline, kafka, start, tmp_path):
    (tmp_path / "events.jsonl").write_bytes(b"\n".join(encoded(payments(20))))
    replay = start(
        "replay", tmp_path / "events.jsonl", brokers=kafka.address, topic=pipeline.topic, key="crad"
    )
    assert "crad" in only_line(replay)
    assert not kafka.exists(pipeline.topic)


@pytest.mark.parametrize(
    "settings",
    [
        {"security_protocol": "TLS"},
        {"sasl_mechanism": "PLAIN", "sasl_username": "ann", "sasl_password": "sesame"},
        {"security_protocol": "sasl_ssl"},
        {"security_protocol": "SASL_SSL", "sasl_mechanism": "PLAIN", "sasl_username": "ann"},
        {"ssl_ca": "ca.pem"},
        {"brokers": "localhost:port"},
        {"schema_registry": "https://ann:sesame@localhost"},
    ],
)
def test_settings_that_would_weaken_or_leak_are_refused(settings):
    with pytest.raises(ValueError) as refusal:
        ConnectionSettings(**settings)
    assert "sesame" not in str(refusal.value)
