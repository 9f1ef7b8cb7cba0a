"""Values as the report words them."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from stream_detector.signals.wording import number_text


def said(value: object, longest: int = 60) -> str:
    """Any value, short and with no control characters. It is still users' text: the template escapes it."""
    if value is None:
        return "missing"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return number_text(value)
    text = str(value)
    text = text if len(text) <= longest else text[: longest - 1] + "…"
    return "".join(letter if letter.isprintable() else " " if letter.isspace() else "�" for letter in text)


def subject(field: str, channel: str | None) -> str:
    """Where each event is one reading, its field alone would not tell which."""
    return field if channel is None else f"{channel} {field}"


def portion(share: float) -> str:
    """A measured share. It reads 0% or 100% only if it is."""
    if 0.995 <= share < 1:
        return f"{min(share, 0.999):.1%}"
    if 0 < share < 1e-5:
        return "under 0.001%"
    return f"{share:.0%}" if share >= 0.1 else f"{100 * share:.2g}%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def moment(microseconds: int, zone: str) -> str:
    time = datetime.fromtimestamp(0, UTC) + timedelta(microseconds=microseconds)
    return time.astimezone(ZoneInfo(zone)).replace(tzinfo=None).isoformat(" ", "seconds")


def duration(microseconds: int) -> str:
    seconds = microseconds / 1e6
    for unit, length in (("day", 86_400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * length:
            return counted(round(seconds / length), unit)
    return counted(round(seconds), "second")
