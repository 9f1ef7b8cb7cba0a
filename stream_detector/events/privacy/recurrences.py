"""When a text counts as holding a redacted value.

The longer a value, the less likely it is to recur by chance, so the more freely it is sought. Hiding a chance
match does harm: it shows that the two are equal, and gives the model a category that it has never seen.
"""

import numpy as np
import polars as pl

from stream_detector.arrays import Bytes, Flags, Integers
from stream_detector.compiled import compiled

_SHORTEST_SOUGHT = 4
"""A value with fewer letters and digits than this, such as 1 or DE, is not sought."""
_SOUGHT_INSIDE_WORDS = 8
"""A value with fewer than this must stand as whole words. A longer one is found however it is spaced."""
_SAY_NOTHING = ["true", "false", "null", "none"]
_PUNCTUATION = r"[^\p{L}\p{N}]+"
_TEXT = pl.col("text").str.to_lowercase()
_BARE = _TEXT.str.replace_all(_PUNCTUATION, "")
_DECIMALS_JOINED = _TEXT.str.replace_all(r"([0-9])\.([0-9])", "${1}point${2}")
_WORDS = (" " + _DECIMALS_JOINED + " ").str.replace_all(_PUNCTUATION, " ")
"""With a space on both sides of each word. 0.1234 is one word, so that it does not hold 1234."""
_FEW_PATTERNS = 20
"""Past this, building one automaton for all of them is faster than looking for each."""
_LOWER_CASE = np.array([bytes([byte]).lower()[0] * bytes([byte]).isalnum() for byte in range(256)])
"""By byte: an ASCII letter or digit in lower case, or else 0."""
_SEVEN_BYTES = (1 << 56) - 1


def holds(texts: pl.Series, values: pl.Series) -> Integers:
    """The positions of the texts that hold their row's value. They may be several columns end to end."""
    places = np.flatnonzero(_may_hold(*_packed(texts), *_packed(values)))
    if not len(places):
        return places
    searched, sought = searchable(texts[places]), patterns(values[places % len(values)])
    found = pl.select(pl.lit(searched).str.contains(pl.lit(sought), literal=True).fill_null(False))
    return np.compress(found.to_series().to_numpy(), places)


def holds_any(searched: list[str], sought: list[str | None]) -> list[bool]:
    """Whether each `searchable` text has any of these `patterns`."""
    wanted = [pattern for pattern in sought if pattern]
    if len(wanted) > _FEW_PATTERNS:
        return pl.Series(searched, dtype=pl.String).str.contains_any(wanted).to_list()
    return [any(pattern in text for pattern in wanted) for text in searched]


def searchable(texts: pl.Series) -> pl.Series:
    """The form of each text that contains a value's pattern if the text holds that value."""
    return texts.to_frame("text").select(_BARE + _WORDS).to_series()


def patterns(values: pl.Series) -> pl.Series:
    """What to look for in `searchable` text, or null for a value that is not sought."""
    length = pl.col("bare").str.len_chars()
    pattern = (
        pl.when((length < _SHORTEST_SOUGHT) | pl.col("bare").is_in(_SAY_NOTHING))
        .then(None)
        .when(length < _SOUGHT_INSIDE_WORDS)
        .then("words")
        .otherwise("bare")
    )
    return values.to_frame("text").select(bare=_BARE, words=_WORDS).select(pattern).to_series()


def _packed(texts: pl.Series) -> tuple[Bytes, Integers]:
    """The texts' UTF-8 end to end, and where each begins and the last ends."""
    bounds = np.zeros(len(texts) + 1, np.int64)
    np.cumsum(texts.str.len_bytes().fill_null(0).to_numpy(), out=bounds[1:])
    return np.frombuffer((texts.str.join("").item() or "").encode(), np.uint8), bounds


@compiled
def _may_hold(texts: Bytes, text_bounds: Integers, values: Bytes, value_bounds: Integers) -> Flags:
    """A quick test that every true match passes, so that few events need the full one.

    It asks whether a value's last seven ASCII letters and digits follow one another in the text. They fit in
    one integer, a byte each, which slides along the text.
    """
    found = np.zeros(len(text_bounds) - 1, np.bool_)
    rows = len(value_bounds) - 1
    for row in range(rows):
        ending, mask, length = 0, 0, 0
        for at in range(value_bounds[row], value_bounds[row + 1]):
            letter = _LOWER_CASE[values[at]]
            if letter:
                ending, mask = (ending << 8 | letter) & _SEVEN_BYTES, (mask << 8 | 0xFF) & _SEVEN_BYTES
            length += letter > 0 or values[at] > 0x7F
        if length < _SHORTEST_SOUGHT:
            continue
        for place in range(row, len(found), rows):
            window = 0
            found[place] = mask == 0
            for at in range(text_bounds[place], text_bounds[place + 1]):
                letter = _LOWER_CASE[texts[at]]
                if letter:
                    window = (window << 8 | letter) & mask
                    found[place] |= window == ending
    return found
