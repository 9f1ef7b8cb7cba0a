"""When a text counts as holding a redacted value.

A short value can appear in another field by chance, so it must match more exactly than a long one. Hashing a
chance match does harm: it reveals that the two are equal, and gives the model a category it has never seen.
"""

import numpy as np
import polars as pl

from stream_detector.arrays import Integers

_SHORTEST_SOUGHT = 4
"""A value with fewer letters and digits than this, such as 1 or DE, is not sought."""
_SOUGHT_INSIDE_WORDS = 8
"""A value with fewer than this must stand as whole words. A longer one is found however it is spaced."""
_NEVER_SOUGHT = ["true", "false", "null", "none"]
_PUNCTUATION = r"[^\p{L}\p{N}]+"
_TEXT = pl.col("text").str.to_lowercase()
_BARE = _TEXT.str.replace_all(_PUNCTUATION, "")
_DECIMALS_JOINED = _TEXT.str.replace_all(r"([0-9])\.([0-9])", "${1}point${2}")
_WORDS = (" " + _DECIMALS_JOINED + " ").str.replace_all(_PUNCTUATION, " ")
"""With a space on both sides of each word. 0.1234 is one word, so that it does not hold 1234."""
_FEW_PATTERNS = 20
"""Past this, building one automaton for all of them is faster than looking for each."""
_NOT_ALPHANUMERIC = bytes(byte for byte in range(1, 256) if not bytes([byte]).isalnum())


def holds(texts: pl.Series, values: pl.Series) -> Integers:
    """The positions of the texts that hold their row's value. `texts` is one or more columns end to end."""
    # A quick test comes first, which every true match passes, so that few texts need the full one.
    stripped = _ascii_alphanumeric(pl.concat([texts, values]))
    wanted = pl.concat([stripped[len(texts) :]] * (len(texts) // len(values)))
    places = _containing(stripped[: len(texts)], wanted)
    places = places[values.str.len_bytes().to_numpy()[places % len(values)] >= _SHORTEST_SOUGHT]
    if not len(places):
        return places
    return places[_containing(searchable(texts[places]), patterns(values[places % len(values)]))]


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
        pl.when((length < _SHORTEST_SOUGHT) | pl.col("bare").is_in(_NEVER_SOUGHT))
        .then(None)
        .when(length < _SOUGHT_INSIDE_WORDS)
        .then("words")
        .otherwise("bare")
    )
    return values.to_frame("text").select(bare=_BARE, words=_WORDS).select(pattern).to_series()


def _containing(texts: pl.Series, parts: pl.Series) -> Integers:
    """The positions of the texts that contain the part in the same position."""
    found = pl.select(pl.lit(texts).str.contains(pl.lit(parts), literal=True).fill_null(False))
    return np.flatnonzero(found.to_series().to_numpy())


def _ascii_alphanumeric(texts: pl.Series) -> pl.Series:
    """Each text's ASCII letters and digits, in lower case. One pass over all the bytes beats a regex."""
    joined = texts.fill_null("").str.replace_all("\0", "", literal=True).str.join("\0").item().encode()
    return pl.Series([joined.lower().translate(None, _NOT_ALPHANUMERIC).decode()]).str.split("\0").explode()
