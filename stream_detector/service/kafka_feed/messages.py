"""Alerts and dead letters as Kafka messages, each with a smaller form for a topic that refuses its size."""

import json
from dataclasses import replace
from functools import partial

from stream_detector.detection.alert import Alert, Value
from stream_detector.events.batch import Rejection
from stream_detector.service import metric_catalogue as catalogue
from stream_detector.service.metrics import Metrics
from stream_detector.settings.service import ServiceSettings
from stream_detector.transport.producer import Message

_SHORT_TEXT = 100


class Messages:
    def __init__(self, settings: ServiceSettings, metrics: Metrics) -> None:
        self._settings, self._metrics = settings, metrics

    def alert(self, alert: Alert) -> Message:
        value = alert.model_dump_json(exclude={"event"} if alert.event is None else None).encode()
        key = None if alert.entity is None else alert.entity.encode()
        return Message(self._settings.alerts_topic, key, value, smaller=partial(self._smaller_alert, value))

    def dead_letter(
        self,
        key: bytes | None,
        value: bytes | None,
        why: Rejection,
        partition: int,
        offset: int,
        redacted: bool,
    ) -> Message:
        """With redaction, the record is left out whole, since its fields could not be found and hidden."""
        facts = {"reason": why.reason, "detail": why.detail[:200], "topic": self._settings.topic}
        facts |= {"partition": str(partition), "offset": str(offset)}
        if redacted:
            facts["redacted"] = "true"
            key, value = None, json.dumps(facts).encode()  # many consumers skip a record with no value
        headers = [(name, fact.encode()) for name, fact in facts.items()]
        return self._with_fallback(Message(self._settings.dead_letter_topic, key, value, headers))

    def _smaller_alert(self, value: bytes) -> Message | None:
        """The alert without its event or, if it has none, with its long texts cut short."""
        alert = Alert.model_validate_json(value)
        self._metrics.add(catalogue.TRUNCATED, 1, "alert")
        if alert.event is not None:
            return self.alert(alert.model_copy(update={"event": None}))
        for reason in alert.reasons:
            reason.observed, reason.expected = _short(reason.observed), _short(reason.expected)
            reason.text = reason.text[:_SHORT_TEXT]
        shortened = {"entity": _short(alert.entity), "event_id": _short(alert.event_id)}
        return replace(self.alert(alert.model_copy(update=shortened)), smaller=None)

    def _with_fallback(self, message: Message) -> Message:
        return replace(message, smaller=partial(self._cut, message))

    def _cut(self, message: Message) -> Message | None:
        """Halve the longer of key and value. Only the broker knows for sure what fits."""
        key, value = message.key or b"", message.value or b""
        if not key and not value:
            return None
        if (mark := ("truncated", b"true")) not in message.headers:
            self._metrics.add(catalogue.TRUNCATED, 1, "dead_letter")
            message = replace(message, headers=[*message.headers, mark])
        if len(key) > len(value):
            return self._with_fallback(replace(message, key=key[: len(key) // 2]))
        return self._with_fallback(replace(message, value=value[: len(value) // 2]))


def _short(value: Value) -> Value:
    return value[:_SHORT_TEXT] if isinstance(value, str) else value
