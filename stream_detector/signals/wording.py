"""Values as a reason shows them."""

import math

SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400, "week": 604_800, "year": 31_557_600}


def number_text(number: float) -> str:
    """Four significant digits, such as 2400, 38.52 or 0.0123."""
    return f"{number:.0f}" if 1e4 <= abs(number) < 1e15 else f"{number:.4g}"


def distinct_texts(observed: float, expected: float) -> tuple[str, str]:
    """Both numbers, with as many more digits as it takes to show two digits of their difference."""
    size, difference = max(abs(observed), abs(expected)), abs(observed - expected)
    digits = (
        math.floor(math.log10(size)) - math.floor(math.log10(difference)) + 2
        if 0 < difference < math.inf
        else 0
    )
    if digits <= 4 or (size >= 1e4 and difference >= 10):
        return number_text(observed), number_text(expected)
    return f"{observed:.{min(digits, 15)}g}", f"{expected:.{min(digits, 15)}g}"


def category_text(value: str | bool) -> str:
    return str(value).lower() if isinstance(value, bool) else value


def duration_text(seconds: float) -> str:
    """In the largest unit that fits, such as "an hour" or "3 days". It must be at least a second."""
    unit = [unit for unit, length in SECONDS.items() if seconds >= 0.9 * length][-1]
    count = round(seconds / SECONDS[unit])
    return f"{count} {unit}s" if count != 1 else "an hour" if unit == "hour" else f"a {unit}"
