"""The model folder: immutable versions, and a pointer to the current one.

current.json                 the format, the current id, and when each version became current
versions/ID/version.json     the format, id and time of one version
versions/ID/model.json       everything but the arrays
versions/ID/weights.safetensors
"""

import errno
import hashlib
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

import safetensors.numpy
from pydantic import BaseModel, Field, ValidationError

from stream_detector.atomic import replacing, sync
from stream_detector.errors import UserError
from stream_detector.model.format_1 import upgrade_model
from stream_detector.model.model import Model
from stream_detector.model.promotions import Promotion, lineage

FORMAT = 2
_ID = "[0-9a-f]{12}"
_CURRENT, _VERSION, _MODEL, _WEIGHTS = "current.json", "version.json", "model.json", "weights.safetensors"
_VERSION_FILES = f"versions/[0-9a-f]*/{_VERSION}"


class Version(BaseModel):
    format: int = FORMAT
    id: str = Field(pattern=f"^{_ID}$")
    """A hash of the model and its weights, so it also tells when they are damaged."""
    created: datetime
    candidate: bool = False
    """It was stored without being made current. It may have been promoted since."""


class _Pointer(Version):
    """The current version. The promotions share its file, so that both change at once."""

    promotions: list[Promotion] = []


_VersionFile = TypeVar("_VersionFile", bound=Version)


def load(folder: Path | str, version: str | None = None) -> Model:
    """The current version of the model in `folder`, or the one named."""
    folder = Path(folder).resolve()  # a link may be swapped while we read
    if version is not None and not (re.fullmatch(_ID, version) and version_folder(folder, version).is_dir()):
        raise UserError(f"{folder} has no version {version!r}; `stream-detector versions` lists them")
    place = version_folder(folder, version or current_version(folder))
    try:
        info = _read(place / _VERSION, Version)
        text, weights = (place / _MODEL).read_bytes(), (place / _WEIGHTS).read_bytes()
        if _version_id(text, weights) == info.id == place.name:
            tensors = safetensors.numpy.load(weights)
            model = Model.join(text, tensors) if info.format == FORMAT else upgrade_model(text, tensors)
            return model.model_copy(update={"id": info.id, "created": info.created})
    except (FileNotFoundError, ValidationError):
        pass
    raise UserError(f"the model version in {place} is missing or damaged; copy it again, or train a new one")


def holds_model(folder: Path) -> bool:
    """Whether a version is current. A folder that holds only candidates has none."""
    return (folder / _CURRENT).is_file()


def current_version(folder: Path) -> str:
    if holds_model(folder):
        return _read(folder / _CURRENT, Version).id
    if stored := versions(folder):
        raise UserError(
            f"no version in {folder} is current; try one with --version {stored[-1].id},"
            f" or promote it with `stream-detector versions --use {stored[-1].id}`"
        )
    raise UserError(f"there is no model in {folder}; make one with `stream-detector train`")


def versions(folder: Path) -> list[Version]:
    """Oldest first. A version file that cannot be read is an error only if no other can be."""
    return _readable_versions(folder) or [_read(path, Version) for path in folder.glob(_VERSION_FILES)]


def promotions(folder: Path) -> list[Promotion]:
    """When each version became current, oldest first.

    `current.json` may lack the early promotions, or all: release 0.1.0 kept none, and the file may have been
    copied or damaged. A version older than those it has, unless a candidate, counts as promoted when trained.
    """
    try:
        pointer = _read(folder / _CURRENT, _Pointer)
    except (FileNotFoundError, UserError):
        pointer = None
    recorded = pointer.promotions if pointer else []
    known = [
        Promotion(id=version.id, time=version.created)
        for version in _readable_versions(folder)
        if not version.candidate and (not recorded or version.created < recorded[0].time)
    ] + recorded
    if pointer and (not known or known[-1].id != pointer.id):
        changed = datetime.fromtimestamp((folder / _CURRENT).stat().st_mtime, UTC)
        known.append(Promotion(id=pointer.id, time=changed, rollback=True))
    return known


def version_folder(folder: Path, version: str) -> Path:
    return folder / "versions" / version


def publish(folder: Path, model: Model, attachments: Mapping[str, bytes], live: bool = True) -> Model:
    """Store a version and, if `live`, make it current. A reader sees the old version or the new one, whole.

    `attachments` are further files for the version, which the service never reads. A failure leaves the
    folder as it was.
    """
    text, tensors = model.split()
    files = {_MODEL: text.encode(), _WEIGHTS: safetensors.numpy.save(tensors), **attachments}
    info = Version(
        id=_version_id(files[_MODEL], files[_WEIGHTS]), created=datetime.now(UTC), candidate=not live
    )
    promotion = Promotion(id=info.id, time=info.created)
    # The same history and seed give the same version again, which keeps its place among the others.
    info = next((stored for stored in _readable_versions(folder) if stored.id == info.id), info)
    files[_VERSION] = info.model_dump_json().encode()
    place = version_folder(folder, info.id)
    with _writing_to(folder):
        earlier = promotions(folder)
        with _removed_on_failure(place):
            for name, data in files.items():  # the version file comes last, so only whole versions are listed
                with replacing(place / name) as draft:
                    draft.write_bytes(data)
            sync(place)
            sync(place.parent)
            if live:
                _point_to(folder, info, earlier, promotion)
        sync(folder)
    return model.model_copy(update={"id": info.id, "created": info.created})


def make_current(folder: Path, version: str, rollback: bool = False) -> None:
    model = load(folder, version)
    promotion = Promotion(id=version, time=datetime.now(UTC), rollback=rollback)
    with _writing_to(folder):
        _point_to(folder, Version(id=version, created=model.created), promotions(folder), promotion)
        sync(folder)


def previous_version(folder: Path) -> str:
    """Where a rollback goes: the version that the current one replaced or, if deleted, the one before."""
    current = current_version(folder)
    for version in reversed(lineage(promotions(folder))):
        if version != current and version_folder(folder, version).is_dir():
            return version
    raise UserError(f"{folder} has no version before {current} to return to; name one with --use")


def _readable_versions(folder: Path) -> list[Version]:
    found = []
    for path in folder.glob(_VERSION_FILES):
        with suppress(UserError):
            found.append(_read(path, Version))
    return sorted(found, key=lambda version: version.created)


def _point_to(folder: Path, version: Version, earlier: list[Promotion], promotion: Promotion) -> None:
    record = earlier if earlier and earlier[-1].id == version.id else [*earlier, promotion]
    pointer = _Pointer(id=version.id, created=version.created, promotions=record)
    with replacing(folder / _CURRENT) as draft:
        draft.write_bytes(pointer.model_dump_json(exclude={"candidate"}).encode())


def _version_id(text: bytes, weights: bytes) -> str:
    digest = hashlib.sha256(text)
    digest.update(weights)
    return digest.hexdigest()[:12]


def _read(path: Path, kind: type[_VersionFile]) -> _VersionFile:
    try:
        version = kind.model_validate_json(path.read_bytes())
    except ValidationError:
        raise UserError(f"{path} is damaged; copy the model again, or train a new one") from None
    if version.format not in (1, FORMAT):
        raise UserError(f"{path} has format {version.format}, and this release reads {FORMAT}; upgrade it")
    return version


@contextmanager
def _writing_to(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        cure = "free some space, such as by deleting old versions" if full else "check the path and its owner"
        raise UserError(f"the model folder {folder} cannot be written: {error.strerror}; {cure}") from None


@contextmanager
def _removed_on_failure(place: Path) -> Iterator[None]:
    """Make the folder `place`. On a failure, remove it and the parents made for it, unless it was there."""
    new = [path for path in (place, *place.parents) if not path.exists()]
    try:
        place.mkdir(parents=True, exist_ok=True)
        yield
    except OSError:
        if new:
            shutil.rmtree(place, ignore_errors=True)
        for parent in new[1:]:
            with suppress(OSError):  # another training may have put its own model there
                parent.rmdir()
        raise
