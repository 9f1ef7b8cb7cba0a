"""Writing a file so that a reader sees either the old one or the whole new one, even after a crash."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from stream_detector.errors import UserError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a draft in a scratch folder beside `path`. It replaces `path` if the block raises nothing."""
    with tempfile.TemporaryDirectory(prefix=".writing-", dir=path.parent) as scratch:
        draft = Path(scratch, path.name)
        yield draft
        sync(draft)
        draft.replace(path)


def require_writable(path: Path) -> None:
    if not path.parent.is_dir() or path.is_dir():
        raise UserError(f"{path} cannot be written; name a file in a folder that exists")
    if not os.access(path.parent, os.W_OK | os.X_OK):
        raise UserError(f"{path} cannot be written, as its folder is read-only; choose another folder")


def sync(path: Path) -> None:
    """Wait until a file, or a folder's list of files, is on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
