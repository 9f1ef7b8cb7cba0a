"""Field names match whatever their case and spacing, since each export spells a header its own way."""

import difflib
import string
from collections import Counter
from collections.abc import Collection, Iterable

SPACING = " _-\t"
_FOLDING = str.maketrans(string.ascii_uppercase, string.ascii_lowercase, SPACING)


def fold(name: str) -> str:
    return name.translate(_FOLDING)


def loose_names(fields: Iterable[str]) -> dict[str, str]:
    """Fields by folded name. Those that differ only in case or spacing must be spelled exactly."""
    folded = {field: fold(field) for field in fields}
    counts = Counter(folded.values())
    return {name: field for field, name in folded.items() if counts[name] == 1}


def match(fields: Collection[str], columns: Collection[str]) -> dict[str, str]:
    """The column that holds each field, for the fields that have one."""
    present = set(columns)
    found = {field: field for field in fields if field in present}
    if len(found) == len(fields):
        return found
    loose = loose_names(fields)
    return {loose[fold(column)]: column for column in columns if fold(column) in loose} | found


def nearest(name: str, columns: Iterable[str]) -> list[str]:
    folded = {fold(column): column for column in columns}
    return [folded[close] for close in difflib.get_close_matches(fold(name), folded, cutoff=0.7)]


def suggestions(name: str, fields: Collection[str]) -> list[str]:
    """The fields or objects that an unknown name may stand for: `card` for `crad`, or `after.card`."""
    paths = [field.split(".") for field in fields]
    names = dict.fromkeys(".".join(path[:end]) for path in paths for end in range(1, len(path) + 1))
    nested = [field for field in names if fold(field).endswith("." + fold(name))]
    return list(dict.fromkeys([*nested, *nearest(name, names)]))


def listing(names: Collection[str], most: int = 8) -> str:
    """Names for a message. Quoting keeps a header's control characters away from the terminal."""
    shown = ", ".join(repr(name[:60]) for name in list(names)[:most])
    return shown + (f" and {len(names) - most} more" if len(names) > most else "")
