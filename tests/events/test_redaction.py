import json

import polars as pl
import pytest

from stream_detector.errors import UserError
from stream_detector.events.privacy.redaction import fingerprint, hashed, redact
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


def digest(text):
    return hashed(pl.Series([str(text)]), b"key").item()


@pytest.mark.parametrize(
    ("secret", "other"),
    [
        (CARD, CARD),
        (CARD, f"refund to {CARD}, by phone"),
        (CARD, f";{CARD}=2512101?"),
        (CARD, "4111 1111 1111 1111"),
        ("4111-1111-1111-1111", f"tx{CARD}001"),
        ("Zoë Müller", "SEPA/ZOË MÜLLER/RENT"),
        ("Иван Петров", "перевод: ИВАН ПЕТРОВ"),
        ("ann@example.com", "mailto:Ann@Example.com"),
        ("card-7", "card-7|eu"),
        (4821, "card ending 4821."),
        ("a.b*(c)+d[", "x a.b*(c)+d[ y"),
    ],
)
def test_a_value_that_holds_a_redacted_one_is_hashed_too(secret, other):
    fields = {"card": "category", "memo": "category"}
    event = {"card": secret, "memo": other, "unread": {"list": [1, other, {"deep": other}], str(other): 5}}
    events = redact(decode(fields, event, {"card": "another", "memo": other}), ["card"], b"key")
    hidden = digest(other)
    assert events.columns["memo"].to_list() == [hidden, str(other)]
    assert events.originals([0, 1]) == [
        {
            "card": digest(secret),
            "memo": hidden,
            "unread": {"list": [1, hidden, {"deep": hidden}], hidden: 5},
        },
        {"card": digest("another"), "memo": other},
    ]


@pytest.mark.parametrize(
    ("secret", "other"),
    [
        (1, 1),
        ("DE", "DE"),
        ("DE", "DE89 3704"),
        (True, True),
        ("null", "null"),
        ("card-7", "card-71"),
        (4821, "order 948213"),
        (4821, 0.4821),
        ("memo", "a note"),
        (None, "anything"),
    ],
)
def test_what_may_recur_by_chance_is_left_alone(secret, other):
    events = decode({"card": "category", "memo": "category"}, {"card": secret, "memo": other})
    hidden = redact(events, ["card"], b"key")
    assert hidden.columns["memo"].equals(events.columns["memo"])
    assert hidden.originals([0])[0]["memo"] == other


def test_a_value_in_a_redacted_list_is_hidden_in_the_rest_of_its_event():
    cards = [CARD + step for step in range(5000)]
    event = {"cards": cards, "notes": [f"paid by {card}" for card in cards], "amount": 5}
    [original] = redact(decode(FIELDS, event), ["cards"], b"key").originals([0])
    assert "4111111111" not in json.dumps(original) and original["amount"] == 5


def test_a_measured_number_cannot_be_redacted():
    with pytest.raises(UserError, match="--categorical"):
        redact(decode(FIELDS, {"amount": 1}), ["amount"], b"key")


def test_fingerprints_tell_keys_apart():
    assert fingerprint(b"one") == fingerprint(b"one") != fingerprint(b"two")
