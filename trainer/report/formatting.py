"""Numbers, times and users' values as text for the report."""

import re
from datetime import datetime
from zoneinfo import ZoneInfo

from stream_detector.signals.wording import number_text


def value_text(value: object, longest: int = 60) -> str:
    """Any value, short and with no control characters. It is still users' text: the template escapes it."""
    if value is None:
        return "missing"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return number_text(value)
    text = str(value)
    text = text if len(text) <= longest else text[: longest - 1] + "…"
    return "".join(letter if letter.isprintable() else "�" for letter in re.sub(r"\s", " ", text))


def field_label(field: str, channel: str | None) -> str:
    """With channels, every reading is in the same field, so the channel is named too."""
    return field if channel is None else f"{channel} {field}"


def share_text(share: float) -> str:
    """A share as a percentage that is never rounded to 0% or 100%."""
    if 0.995 <= share < 1:
        return f"{min(share, 0.999):.1%}"
    if 0 < share < 1e-5:
        return "under 0.001%"
    return f"{share:.0%}" if share >= 0.1 else f"{100 * share:.2g}%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def time_text(microseconds: int, zone: str) -> str:
    time = datetime.fromtimestamp(microseconds // 1_000_000, ZoneInfo(zone))
    return time.replace(tzinfo=None).isoformat(" ")


def duration(microseconds: int) -> str:
    seconds = microseconds / 1e6
    for unit, length in (("day", 86_400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * length:
            return counted(round(seconds / length), unit)
    return counted(round(seconds), "second")
