import json

import fastavro
import pytest

from stream_detector.errors import UserError
from stream_detector.settings.kafka import RegistrySettings
from stream_detector.transport.registry import Registry
from stream_detector.transport.retrying import give_up_after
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
