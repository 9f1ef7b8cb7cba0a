"""The model folder: immutable versions, and a pointer to the current one.

current.json                 {"format": 1, "id": ...}
versions/ID/version.json     the format, id and time of one version
versions/ID/model.json       everything but the arrays
versions/ID/weights.safetensors
"""

import hashlib
import os
import tempfile
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path

import safetensors.numpy
from pydantic import BaseModel, Field, ValidationError

from stream_detector.errors import UserError
from stream_detector.model.model import Model

FORMAT = 1
_CURRENT, _VERSION, _MODEL, _WEIGHTS = "current.json", "version.json", "model.json", "weights.safetensors"


class Version(BaseModel):
    format: int = FORMAT
    id: str = Field(pattern="^[0-9a-f]{12}$")
    """A hash of the model and its weights, so it also tells when they are damaged."""
    created: datetime


def load(folder: Path | str, version: str | None = None) -> Model:
    """The current version of the model in `folder`, or the one named."""
    folder = Path(folder).resolve()  # a link may be swapped while we read
    place = version_folder(folder, version or current_version(folder))
    try:
        stamp = _read_version(place / _VERSION)
        text, weights = (place / _MODEL).read_bytes(), (place / _WEIGHTS).read_bytes()
        if _identify(text, weights) == stamp.id == place.name:
            model = Model.join(text, safetensors.numpy.load(weights))
            return model.model_copy(update={"id": stamp.id, "created": stamp.created})
    except (FileNotFoundError, ValidationError):
        pass
    raise UserError(f"the model version in {place} is missing or damaged; copy it again, or train a new one")


def holds_model(folder: Path) -> bool:
    return (folder / _CURRENT).is_file()


def current_version(folder: Path) -> str:
    if not holds_model(folder):
        raise UserError(f"there is no model in {folder}; make one with `stream-detector train`")
    return _read_version(folder / _CURRENT).id


def versions(folder: Path) -> list[Version]:
    """Oldest first."""
    found = (_read_version(path) for path in folder.glob(f"versions/[0-9a-f]*/{_VERSION}"))
    return sorted(found, key=lambda version: version.created)


def version_folder(folder: Path, version: str) -> Path:
    return folder / "versions" / version


def publish(folder: Path, model: Model, attachments: Mapping[str, bytes], live: bool = True) -> Model:
    """Store a version and, if `live`, make it current. A reader sees the old version or the new one, whole.

    `attachments` are further files for the version, which the service never reads.
    """
    text, tensors = model.split()
    files = {_MODEL: text.encode(), _WEIGHTS: safetensors.numpy.save(tensors), **attachments}
    stamp = Version(id=_identify(files[_MODEL], files[_WEIGHTS]), created=datetime.now(UTC))
    files[_VERSION] = stamp.model_dump_json().encode()
    place = version_folder(folder, stamp.id)
    place.mkdir(parents=True, exist_ok=True)
    for name, data in files.items():  # the version file comes last, so only whole versions are listed
        _write(place / name, data)
    _sync(place.parent)
    if live:
        _write(folder / _CURRENT, files[_VERSION])
    return model.model_copy(update={"id": stamp.id, "created": stamp.created})


def make_current(folder: Path, version: str) -> None:
    load(folder, version)
    _write(folder / _CURRENT, (version_folder(folder, version) / _VERSION).read_bytes())


def _identify(text: bytes, weights: bytes) -> str:
    digest = hashlib.sha256(text)
    digest.update(weights)
    return digest.hexdigest()[:12]


def _read_version(path: Path) -> Version:
    try:
        version = Version.model_validate_json(path.read_bytes())
    except ValidationError:
        raise UserError(f"{path} is damaged; copy the model again, or train a new one") from None
    if version.format != FORMAT:
        raise UserError(f"{path} has format {version.format}, and this release reads {FORMAT}; upgrade it")
    return version


def _write(path: Path, data: bytes) -> None:
    with tempfile.TemporaryDirectory(prefix=".writing-", dir=path.parent) as scratch:
        draft = Path(scratch, path.name)
        draft.write_bytes(data)
        _sync(draft)
        draft.replace(path)
    _sync(path.parent)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
