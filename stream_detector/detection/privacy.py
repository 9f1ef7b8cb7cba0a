"""Keeping a model's redacted fields redacted.

Values are replaced by keyed hashes in two steps. Redacting does it in a batch's columns, before scoring.
Concealing does it in finished alerts, for the copies of a redacted value that the first step left.
"""

from collections.abc import Callable, Sequence

from stream_detector.detection.alert import Alert
from stream_detector.errors import UserError
from stream_detector.events.batch import Events
from stream_detector.events.names import fold, listing, suggestions
from stream_detector.events.privacy.redaction import fingerprint, is_redacted, redact
from stream_detector.model.model import Model, Redaction
from stream_detector.settings.detection import RedactionSettings


def redactor(settings: RedactionSettings, model: Model | None = None) -> Callable[[Events], Events]:
    """Redacts the fields in the settings, and those that the model was trained with."""
    fields = redacted_fields(settings, model)
    key = _key(settings) if fields else b""
    if model is None:
        return lambda events: redact(events, fields, key)
    _refuse_mismatch(settings, key, model)
    _refuse_misspelt(settings.redact, model)
    return lambda events: redact(events, fields, key, model.schema)


def redacted_fields(settings: RedactionSettings, model: Model | None) -> list[str]:
    return [*settings.redact, *(model.redacted_fields if model else ())]


def concealed(alerts: list[Alert], events: Events, rows: Sequence[int]) -> list[Alert]:
    """The alerts of these rows, with no redacted value in their ids, entities and reasons.

    Redacting the columns misses a value that comes from a list, or from a field that the model does not read.
    It also leaves a copy in a number field, such as an account number, since the model needs a number there.
    """
    if events.conceal is None:  # no field is redacted
        return alerts
    shown = [
        [alert.event_id, alert.entity, *(reason.observed for reason in alert.reasons)] for alert in alerts
    ]
    for alert, (event_id, entity, *values) in zip(alerts, events.conceal(rows, shown), strict=True):
        alert.event_id, alert.entity = event_id, entity
        for reason, observed in zip(alert.reasons, values, strict=True):
            if observed != reason.observed:
                reason.observed, reason.expected = observed, None
                reason.text = f"{reason.field} is unusual, and holds a redacted value"
    return alerts


def exposed_fields(before: Model, fields: Sequence[str]) -> list[str]:
    """The fields that a model redacts, and that redacting `fields` instead would show."""
    return [field for field in before.redacted_fields if not is_redacted(field, fields)]


def redaction_of(settings: RedactionSettings) -> Redaction | None:
    if not settings.redact:
        return None
    return Redaction(fields=settings.redact, key_fingerprint=fingerprint(_key(settings)))


def _refuse_mismatch(settings: RedactionSettings, key: bytes, model: Model) -> None:
    """The model must be given each field that it learned in the same form: clear, or hashed with its key."""
    trained = model.redaction
    if trained and fingerprint(key) != trained.key_fingerprint:
        raise UserError("the model was trained with another redact_key; use that key, or train again")
    learned = [field for field in model.schema.fields if field not in model.schema.optional]
    for field in learned:
        if is_redacted(field, settings.redact) and not (trained and is_redacted(field, trained.fields)):
            raise UserError(f"the model was trained on {field!r} in the clear; train it again with --redact")


def _refuse_misspelt(fields: Sequence[str], model: Model) -> None:
    """Live events may have fields that history lacked, so only a name very like a known one is a mistake."""
    trained = model.redacted_fields
    known = [*model.schema.fields, *model.training.skipped]
    for field in fields:
        if any(is_redacted(name, [field]) or is_redacted(field, [name]) for name in (*known, *trained)):
            continue
        near = [
            name
            for name in suggestions(field, known)
            if _is_typo(field, name) and not is_redacted(name, [*fields, *trained])
        ]
        if near:
            raise UserError(
                f"--redact names {field!r}, which the model's history lacked; did you mean {listing(near)}?"
            )


def _is_typo(typed: str, similar: str) -> bool:
    """A letter more or less, or a path left out. `card_cvv` is like `card`, but is another field."""
    typed, similar = fold(typed), fold(similar)  # spelt as field names are when they are matched
    return abs(len(typed) - len(similar)) <= 1 or similar.endswith("." + typed)


def _key(settings: RedactionSettings) -> bytes:
    if not settings.redact_key:
        raise UserError(
            "redaction needs a key; set STREAM_DETECTOR_REDACT_KEY or STREAM_DETECTOR_REDACT_KEY_FILE"
        )
    return settings.redact_key.get_secret_value().encode()
