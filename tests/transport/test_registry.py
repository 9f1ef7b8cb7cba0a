import json
import socket
import ssl
import subprocess

import fastavro
import pytest

from stream_detector.errors import UserError
from stream_detector.settings.kafka import RegistrySettings
from stream_detector.transport import credentials
from stream_detector.transport.registry import Registry
from stream_detector.transport.retrying import UnavailableError, give_up_after
from tests.support.web import serving


def registry(url, seconds=0, **settings):
    return Registry(RegistrySettings(schema_registry=url, **settings), give_up_after(seconds))


def record(name, **fields):
    return json.dumps(
        {"type": "record", "name": name, "fields": [{"name": n, "type": t} for n, t in fields.items()]}
    )


def test_referenced_types_are_written_in_once_each():
    entries = {
        "/schemas/ids/7": {
            "schema": record("shop.Payment", price="Money", tip=["null", "shop.Money"], unit="iso.Currency"),
            "references": [{"name": "shop.Money", "subject": "types/money", "version": 2}],
        },
        "/subjects/types%2Fmoney/versions/2?deleted=true": {
            "schema": record("shop.Money", amount="double", currency="iso.Currency"),
            "references": [{"name": "iso.Currency", "subject": "currency", "version": 1}],
        },
        "/subjects/currency/versions/1?deleted=true": {
            "schema": '{"type": "enum", "name": "iso.Currency", "symbols": ["EUR"]}'
        },
    }
    with serving(lambda path, *_: (200, entries[path])) as url:
        schema = fastavro.parse_schema(json.loads(registry(url)(7)))
    money = {"amount": 1.0, "currency": "EUR"}
    assert fastavro.validate({"price": money, "tip": money, "unit": "EUR"}, schema)


def test_only_the_registrys_own_not_found_means_an_unknown_id():
    with serving(lambda *_: (404, {"error_code": 40403})) as url, pytest.raises(KeyError):
        registry(url)(1)
    with (
        serving(lambda *_: (404, "some other server")) as url,
        pytest.raises(UserError, match="--schema-registry"),
    ):
        registry(url)(1)


def test_an_outage_is_waited_out():
    answers = iter([(503, {}), (429, {}), (200, {"schema": '"string"'})])
    with serving(lambda *_: next(answers)) as url:
        assert registry(url, seconds=60)(1) == '"string"'


def test_the_login_is_sent_and_a_refusal_does_not_quote_it():
    def answer(path, headers, body):
        return (200, {"schema": "{}"}) if headers["Authorization"] == "Basic YW5uOnNlc2FtZQ==" else (401, {})

    with serving(answer) as url:
        assert registry(url, registry_username="ann", registry_password="sesame")(1) == "{}"
        with pytest.raises(UserError, match="refused the login") as refusal:
            registry(url, registry_username="ann", registry_password="hunter2")(1)
    assert "hunter2" not in str(refusal.value)


def test_a_redirect_to_another_server_is_followed_without_the_login():
    with (
        serving(lambda _, headers, __: (200, {"schema": str(headers["Authorization"])})) as other,
        serving(lambda path, *_: (307, {}, ("Location", other + path))) as url,
    ):
        assert registry(url, registry_username="ann", registry_password="sesame")(1) == "None"


def test_a_server_that_does_not_answer_or_is_not_there_is_an_outage(monkeypatch):
    monkeypatch.setattr(credentials, "REQUEST_SECONDS", 0.1)
    with socket.socket() as mute:
        mute.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{mute.getsockname()[1]}"
        with pytest.raises(UnavailableError, match="refused"):
            registry(url)(1)
        mute.listen()
        with pytest.raises(UnavailableError, match="Timeout"):
            registry(url)(1)


def test_a_certificate_is_trusted_only_with_its_authority(tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    options = (
        "-nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=a -addext subjectAltName=IP:127.0.0.1"
    )
    command = ["openssl", "req", "-x509", *options.split(), "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with serving(lambda *_: (200, {"schema": "{}"}), tls) as url:
        assert registry(url, registry_ca=certificate)(1) == "{}"
        with pytest.raises(UserError, match=r"is not trusted .*self.signed.*--registry-ca"):
            registry(url)(1)


def test_the_proxy_variables_are_followed(monkeypatch):
    with (
        serving(lambda *_: (200, {"schema": "by proxy"})) as proxy,
        serving(lambda *_: (200, {"schema": "direct"})) as url,
    ):
        monkeypatch.setenv("http_proxy", proxy.removeprefix("http://"))
        monkeypatch.setenv("no_proxy", "fd00::/8")
        assert registry(url)(1) == "by proxy"
        monkeypatch.setenv("no_proxy", "fd00::/8,127.0.0.1")
        assert registry(url)(1) == "direct"
