"""Values as a reason shows them."""

SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400, "week": 604_800, "year": 31_557_600}


def number_text(number: float) -> str:
    """Four significant digits, such as 2400, 38.52 or 0.0123."""
    return f"{number:.0f}" if 1e4 <= abs(number) < 1e15 else f"{number:.4g}"


def category_text(value: str | bool) -> str:
    return str(value).lower() if isinstance(value, bool) else value


def duration_text(seconds: float) -> str:
    """In the largest unit that fits, such as "an hour" or "3 days". It must be at least a second."""
    unit = [unit for unit, length in SECONDS.items() if seconds >= 0.9 * length][-1]
    count = round(seconds / SECONDS[unit])
    return f"{count} {unit}s" if count != 1 else "an hour" if unit == "hour" else f"a {unit}"
