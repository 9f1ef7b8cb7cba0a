"""TLS, SASL and ACLs, on a real broker."""

import base64
import json
import ssl
import subprocess
import time
from contextlib import closing, suppress
from functools import partial
from types import SimpleNamespace

import pytest
from kafka.admin import (
    ACL,
    ACLOperation,
    ACLPermissionType,
    ResourcePattern,
    ResourceType,
    UserScramCredentialUpsertion,
)
from kafka.net.sasl.oauth import SaslMechanismOAuth

from deploy.kafka.broker import free_port
from stream_detector.errors import UserError
from stream_detector.settings.kafka import ConnectionSettings
from stream_detector.transport.cluster import Cluster
from stream_detector.transport.credentials import tls_context
from stream_detector.transport.topics import Topics
from tests.support.kafka import Kafka, local_broker
from tests.support.payments import encoded, outrageous, payments
from tests.support.pipeline import Pipeline
from tests.support.web import serving

PASSWORD = "correct-horse-battery"
MODULES = "org.apache.kafka.common.security"


def certify(folder, name, *options):
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-keyout", f"{name}.key"]
    command = ["openssl", "req", "-x509", *key, "-out", f"{name}.pem", "-subj", f"/CN={name}", *options]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    """Tests set up over the plain listener. Users other than `detector` may do anything."""
    folder, ports = tmp_path_factory.mktemp("secured"), {"SSL": free_port(), "SASL_SSL": free_port()}
    certify(folder, "broker", "-nodes", "-addext", "subjectAltName=IP:127.0.0.1")
    certify(folder, "client", "-passout", f"pass:{PASSWORD}")
    certify(folder, "stranger", "-nodes")
    (folder / "store.pem").write_text(
        (folder / "broker.key").read_text() + (folder / "broker.pem").read_text()
    )
    logins = {
        "plain": f'plain.PlainLoginModule required user_ann="{PASSWORD}" user_detector="{PASSWORD}"',
        "scram-sha-256": "scram.ScramLoginModule required",
        "scram-sha-512": "scram.ScramLoginModule required",
        "oauthbearer": 'oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="ann"',
    }
    properties = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "store.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": folder / "client.pem",
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": ",".join(logins).upper(),
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:ann;User:CN=client",
    } | {
        f"listener.name.sasl_ssl.{name}.sasl.jaas.config": f"{MODULES}.{login};"
        for name, login in logins.items()
    }
    with (
        local_broker(folder, properties=properties, listeners=ports) as broker,
        Kafka(broker.address) as kafka,
    ):
        for mechanism in ("SCRAM_SHA_256", "SCRAM_SHA_512"):
            kafka.admin.alter_user_scram_credentials(
                [UserScramCredentialUpsertion("ann", mechanism, PASSWORD)]
            )
        tls, sasl = (
            {"brokers": f"127.0.0.1:{port}", "security_protocol": name, "ssl_ca": folder / "broker.pem"}
            for name, port in ports.items()
        )
        yield SimpleNamespace(kafka=kafka, folder=folder, tls=tls, sasl=sasl, topic=kafka.topic())


def connects(secured, **settings):
    with closing(Topics(Cluster(ConnectionSettings(**{"connect_timeout": 60} | settings)))) as topics:
        return topics.existing(secured.topic).partitions == 1


def token():
    parts = [{"alg": "none"}, {"sub": "ann", "iat": int(time.time()) - 60, "exp": int(time.time()) + 3600}]
    return "".join(
        base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") + "." for part in parts
    )


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"])
def test_passwords(secured, mechanism):
    login = secured.sasl | {"sasl_mechanism": mechanism, "sasl_username": "ann"}
    assert connects(secured, **login, sasl_password=PASSWORD)
    with pytest.raises(UserError, match="refused the login") as refusal:
        connects(secured, **login, sasl_password="hunter2")
    assert "hunter2" not in str(refusal.value)


def test_tokens_from_a_file_and_from_an_endpoint(secured, tmp_path):
    login = secured.sasl | {"sasl_mechanism": "OAUTHBEARER"}
    (path := tmp_path / "token").write_text(token() + "\n")
    assert connects(secured, **login, oauth_token_file=path)
    path.write_text("not.a.token")
    with pytest.raises(UserError, match=r"invalid_token.*check the token"):
        connects(secured, **login, oauth_token_file=path)

    def grant(path, headers, body):
        known = base64.b64decode(headers["Authorization"].split()[1]).decode() == f"ann:{PASSWORD}"
        asked = body == b"grant_type=client_credentials&scope=read+write&audience=urn%3Akafka"
        refusal = {"error": "invalid_client", "error_description": "hunter2\nis wrong"}
        return (200, {"access_token": token(), "expires_in": 3600}) if known and asked else (401, refusal)

    with serving(grant) as url:
        client = login | {"oauth_token_url": url, "oauth_scope": "read write", "sasl_username": "ann"}
        client["oauth_audience"] = "urn:kafka"
        assert connects(secured, **client, sasl_password=PASSWORD)
        with pytest.raises(UserError, match=r"gave no token \(HTTP 401: invalid_client: \*\*\* is wrong\)"):
            connects(secured, **client, sasl_password="hunter2")


def test_sasl_extensions_go_with_the_token(secured, tmp_path, monkeypatch):
    (path := tmp_path / "token").write_text(token())
    login = secured.sasl | {"sasl_mechanism": "OAUTHBEARER", "oauth_token_file": path}
    sent, original = [], SaslMechanismOAuth.auth_bytes
    monkeypatch.setattr(
        SaslMechanismOAuth, "auth_bytes", lambda self: sent.append(original(self)) or sent[-1]
    )
    assert connects(secured, **login, oauth_extension=["logicalCluster=lkc-1", "identityPoolId=a=b"])
    assert sent[0].endswith(b"\1logicalCluster=lkc-1\1identityPoolId=a=b\1\1")
    for wrong in ("no-value", "auth=Bearer x", "name=a\1auth=b"):
        with pytest.raises(ValueError, match="NAME=VALUE"):
            ConnectionSettings(**login, oauth_extension=[wrong])


def test_a_plain_openssl_authority_is_trusted_under_the_strict_default_of_later_pythons(
    tmp_path, monkeypatch
):
    certify(tmp_path, "ca", "-nodes")
    signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    certify(tmp_path, "server", "-nodes", *signed, "-addext", "subjectAltName=DNS:broker")
    server, default = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.create_default_context
    server.load_cert_chain(tmp_path / "server.pem", tmp_path / "server.key")

    def strict(**options):
        context = default(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    def handshake(context, host):
        up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
        ours, theirs = context.wrap_bio(down, up, server_hostname=host), server.wrap_bio(up, down, True)
        for side in (ours, theirs):
            with suppress(ssl.SSLWantReadError):
                side.do_handshake()
        ours.do_handshake()

    with pytest.raises(ssl.SSLCertVerificationError, match="key usage"):
        handshake(strict(cafile=tmp_path / "ca.pem"), "broker")
    monkeypatch.setattr(ssl, "create_default_context", strict)
    handshake(tls_context(tmp_path / "ca.pem"), "broker")
    with pytest.raises(ssl.SSLCertVerificationError, match="Hostname mismatch"):
        handshake(tls_context(tmp_path / "ca.pem"), "another")


def test_mutual_tls(secured):
    pair = {"ssl_certificate": secured.folder / "client.pem", "ssl_key": secured.folder / "client.key"}
    assert connects(secured, **secured.tls, **pair, ssl_key_password=PASSWORD)
    with pytest.raises(UserError, match="SSL_KEY_PASSWORD"):
        connects(secured, **secured.tls, **pair)
    with pytest.raises(UserError, match="--ssl-certificate"):
        connects(secured, **secured.tls, connect_timeout=5)
    with pytest.raises(UserError, match=r"not trusted.*--ssl-ca"):
        connects(secured, **secured.tls | {"ssl_ca": secured.folder / "stranger.pem"})
    with pytest.raises(UserError, match=r"not trusted \(Hostname mismatch"):
        connects(
            secured, **secured.tls | {"brokers": secured.tls["brokers"].replace("127.0.0.1", "localhost")}
        )
    with pytest.raises(UserError, match="--security-protocol"):
        connects(secured, brokers=secured.tls["brokers"], connect_timeout=1)


def test_every_command_logs_in_and_debug_logs_hold_no_secret_or_value(
    secured, start, payments_model, tmp_path
):
    pipeline, events = Pipeline(secured.kafka, start, payments_model), payments(3000)
    events[5]["amount"] = "a-private-value"
    (tmp_path / "events.jsonl").write_bytes(b"\n".join(encoded(events)))
    (tmp_path / "password").write_text(PASSWORD + "\n")
    login = secured.sasl | {"sasl_mechanism": "SCRAM-SHA-512", "sasl_username": "ann"}
    login["variables"] = {"STREAM_DETECTOR_SASL_PASSWORD_FILE": str(tmp_path / "password")}
    login["variables"]["STREAM_DETECTOR_LOG_LEVEL"] = "debug"
    raw, caught_up = f"{pipeline.group}-raw", {"until_caught_up": True}
    processes = [
        start("replay", tmp_path / "events.jsonl", topic=raw, **login).succeeds(),
        start("rekey", topic=raw, to=pipeline.topic, entity="card", **caught_up, **login).succeeds(),
        pipeline.drain(**login),
        start("score", f"kafka:{raw}", model=payments_model, output=tmp_path / "s.csv", **login).succeeds(),
        start("alerts", alerts_topic=pipeline.alerts_topic, json=True, **caught_up, **login).succeeds(),
    ]
    pipeline.assert_undisturbed()
    assert list(map(json.loads, processes[-1].stdout.splitlines())) == pipeline.alerts()
    logged = "".join(process.stderr for process in processes)
    assert "dead letter" in logged and '"level": "debug"' in logged
    assert not [text for text in (PASSWORD, "a-private-value", "card-") if text in logged]


def grant_detector(kafka, operation, *names, kind=ResourceType.TOPIC):
    patterns = [ResourcePattern(kind, name) for name in names]
    rules = [ACL("User:detector", "*", operation, ACLPermissionType.ALLOW, pattern) for pattern in patterns]
    assert not kafka.admin.create_acls(rules)["failed"]


def test_rekey_needs_no_right_to_read_its_copy_or_its_sources_settings(secured, start):
    kafka, month_ms = secured.kafka, 30 * 86_400_000
    source = kafka.topic(retention_ms=2 * month_ms)
    target, allow = f"{source}-by-entity", partial(grant_detector, kafka)
    with kafka.producer() as producer:
        producer.send(source, encoded(payments(1))[0], timestamp_ms=round(time.time() * 1000) - month_ms)
    allow(ACLOperation.READ, source)
    allow(ACLOperation.READ, f"stream-detector-rekey-{target}", kind=ResourceType.GROUP)
    allow(ACLOperation.CREATE, target)
    allow(ACLOperation.WRITE, target)
    login = secured.sasl | {"sasl_mechanism": "PLAIN", "sasl_username": "detector", "until_caught_up": True}
    rekey = partial(
        start, "rekey", topic=source, variables={"STREAM_DETECTOR_SASL_PASSWORD": PASSWORD}, **login
    )
    rekey(entity="card").succeeds()
    assert "already keyed by card" in rekey(entity="id").fails()
    assert kafka.count(target) == 1
    with closing(Topics(kafka.cluster())) as topics:
        assert int(topics.config(target)["retention.ms"]) > month_ms


def test_the_documented_acls_are_enough_and_a_missing_one_is_named(secured, start, payments_model):
    kafka = secured.kafka
    pipeline = Pipeline(kafka, start, payments_model).create()
    pipeline.send([outrageous(event) for event in payments(5)])
    login = secured.sasl | {"sasl_mechanism": "PLAIN", "sasl_username": "detector", "until_caught_up": True}
    login["variables"] = {"STREAM_DETECTOR_SASL_PASSWORD": PASSWORD}
    allow = partial(grant_detector, kafka)
    allow(ACLOperation.READ, pipeline.topic, pipeline.checkpoint_topic)
    allow(ACLOperation.READ, pipeline.group, kind=ResourceType.GROUP)
    allow(ACLOperation.WRITE, pipeline.dead_letter_topic, pipeline.checkpoint_topic)
    allow(ACLOperation.DESCRIBE, pipeline.alerts_topic)
    assert f"topic {pipeline.alerts_topic} is missing and cannot be created" in pipeline.run(**login).fails()

    for name in (pipeline.alerts_topic, pipeline.dead_letter_topic):
        kafka.topic(name=name)
    kafka.topic(name=pipeline.checkpoint_topic, cleanup_policy="compact")
    assert f"not authorized to write to topic {pipeline.alerts_topic}" in pipeline.run(**login).fails()
    assert kafka.committed(pipeline.group) == {0: 0}

    allow(ACLOperation.WRITE, pipeline.alerts_topic)
    pipeline.run(**login).succeeds()
    pipeline.assert_undisturbed()
