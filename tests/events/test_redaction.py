import json

import pytest

from stream_detector.errors import UserError
from stream_detector.events.redaction import fingerprint, redact
from tests.events.reading import decode

CARD = 4111111111111111
FIELDS = {"card.number": "category", "amount": "number"}


def test_a_value_hashes_alike_however_and_wherever_it_is_written():
    shapes = {"card": {"number": CARD}}, {"card.number": f" {CARD}"}, {"Card": {"Number": float(CARD)}}
    events = redact(decode(FIELDS, *shapes), ["card.number"], b"key")
    [hashed] = events.columns["card.number"].unique()
    assert events.originals([0, 1, 2]) == [
        {"card": {"number": hashed}},
        {"card.number": hashed},
        {"Card": {"Number": hashed}},
    ]
    assert (
        redact(decode(FIELDS, shapes[0]), ["card.number"], b"other").columns["card.number"].item() != hashed
    )


def test_objects_lists_and_unknown_fields_are_redacted_whole():
    event = {
        "amount": 5,
        "owner": {"name": "Secret", "phones": ["Secret"]},
        "past": [{"pan": "Secret", "n": 1}],
    }
    events = redact(decode(FIELDS, event), ["owner", "past.pan", "card"], b"key")
    [original] = events.originals([0])
    assert "Secret" not in json.dumps(original)
    assert (original["amount"], original["past"][0]["n"], events.columns.row(0)) == (5, 1, (None, 5))


def test_a_measured_number_cannot_be_redacted():
    with pytest.raises(UserError, match="--categorical"):
        redact(decode(FIELDS, {"amount": 1}), ["amount"], b"key")


def test_fingerprints_tell_keys_apart():
    assert fingerprint(b"one") == fingerprint(b"one") != fingerprint(b"two")
