"""Keeping a model's redacted fields redacted."""

from collections.abc import Callable, Sequence

from stream_detector.errors import UserError
from stream_detector.events.batch import Events
from stream_detector.events.redaction import fingerprint, is_redacted, redact
from stream_detector.model.model import Model, Redaction
from stream_detector.settings.detection import RedactionSettings


def redactor(settings: RedactionSettings, model: Model | None = None) -> Callable[[Events], Events]:
    """Redacts the fields in the settings, and those that the model was trained with."""
    trained = model.redaction if model else None
    fields = [*settings.redact, *(trained.fields if trained else ())]
    key = _key(settings) if fields else b""
    if trained and fingerprint(key) != trained.key_fingerprint:
        raise UserError("the model was trained with another redact_key; use that key, or train again")
    learned = [field for field in model.schema.fields if field not in model.schema.optional] if model else []
    for field in learned:
        if is_redacted(field, settings.redact) and not (trained and is_redacted(field, trained.fields)):
            raise UserError(f"the model was trained on {field!r} in the clear; train it again with --redact")
    return lambda events: redact(events, fields, key)


def exposed_fields(before: Model, fields: Sequence[str]) -> list[str]:
    """The fields that a model redacts, and that redacting `fields` instead would show."""
    hidden = before.redaction.fields if before.redaction else []
    return [field for field in hidden if not is_redacted(field, fields)]


def redaction_of(settings: RedactionSettings) -> Redaction | None:
    if not settings.redact:
        return None
    return Redaction(fields=settings.redact, key_fingerprint=fingerprint(_key(settings)))


def _key(settings: RedactionSettings) -> bytes:
    if not settings.redact_key:
        raise UserError(
            "redaction needs a key; set STREAM_DETECTOR_REDACT_KEY or STREAM_DETECTOR_REDACT_KEY_FILE"
        )
    return settings.redact_key.get_secret_value().encode()
