"""A shortcut for the time that nearly every event has: RFC 3339, read straight from its bytes.

It is several times faster than polars. `values.times` defines what a time means, and reads all other shapes.
"""

from typing import Any

import numpy as np

from stream_detector.arrays import Bytes, Integers
from stream_detector.compiled import compiled

OTHER_SHAPE = np.iinfo(np.int64).min
_SHAPE = np.frombuffer(b"0000-00-00T00:00:00", np.uint8)
_MONTH_STARTS = (
    np.arange("1970-01", "2200-02", dtype="datetime64[M]").astype("datetime64[D]").astype(np.int64)
)
"""Days since 1970 at the start of each month."""
_ZERO, _T, _SPACE, _POINT, _Z, _PLUS, _MINUS, _COLON = b"0T .Z+-:"


@compiled
def instants(data: Bytes, starts: Integers, lengths: Integers, unzoned_is_utc: bool) -> Integers:
    """Microseconds since 1970 of each text in `data`, or `OTHER_SHAPE`."""

    def digit(at: int) -> bool:
        return bool(_ZERO <= data[at] <= _ZERO + 9)

    def two_digits(at: int) -> Any:
        return np.int64(data[at]) * 10 + np.int64(data[at + 1]) - 11 * _ZERO

    micros = np.empty(len(starts), np.int64)
    for row in range(len(starts)):
        start = starts[row]
        at, end = start + len(_SHAPE), start + lengths[row]
        micros[row] = OTHER_SHAPE
        if at > end:
            continue
        fits = True
        for place in range(len(_SHAPE)):
            found, wanted = data[start + place], _SHAPE[place]
            is_digit = wanted == _ZERO and digit(start + place)
            fits &= is_digit or found == wanted or (wanted == _T and found == _SPACE)
        month, day = two_digits(start + 5), two_digits(start + 8)
        months = (two_digits(start) * 100 + two_digits(start + 2) - 1970) * 12 + month - 1
        hour, minute, second = two_digits(start + 11), two_digits(start + 14), two_digits(start + 17)
        if not (fits and 1 <= month <= 12 and 0 <= months < len(_MONTH_STARTS) - 1):
            continue
        days = _MONTH_STARTS[months] + day - 1
        if day == 0 or days >= _MONTH_STARTS[months + 1] or hour > 23 or minute > 59 or second > 59:
            continue
        fraction, weight = np.int64(0), 100_000
        if at + 1 < end and data[at] == _POINT and digit(at + 1):
            at += 1
            while at < end and digit(at):
                fraction, weight, at = fraction + (np.int64(data[at]) - _ZERO) * weight, weight // 10, at + 1
        if end - at == 6 and (data[at] == _PLUS or data[at] == _MINUS) and data[at + 3] == _COLON:
            for place in (1, 2, 4, 5):
                fits &= digit(at + place)
            fits &= two_digits(at + 1) < 24 and two_digits(at + 4) < 60
            minute -= (two_digits(at + 1) * 60 + two_digits(at + 4)) * (1 if data[at] == _PLUS else -1)
        else:
            fits = unzoned_is_utc if at == end else end - at == 1 and data[at] == _Z
        if fits:
            micros[row] = (((days * 24 + hour) * 60 + minute) * 60 + second) * 1_000_000 + fraction
    return micros
