"""The model folder, watched for another version."""

import json
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from stream_detector.detection.detector import Detector
from stream_detector.detection.stream import Stream
from stream_detector.errors import UserError
from stream_detector.events.names import listing
from stream_detector.events.privacy.redaction import is_redacted
from stream_detector.model import folder
from stream_detector.model.model import Model
from stream_detector.service import logs
from stream_detector.service import metric_catalogue as catalogue
from stream_detector.service.metrics import Metrics
from stream_detector.settings.detection import DetectionSettings

_RETRY_SPACING = 20
"""A failed load is tried again, in case it was being copied, after this many times the time that it took."""


class ModelWatcher:
    def __init__(
        self,
        path: Path,
        settings: DetectionSettings,
        metrics: Metrics,
        version: str | None = None,
        unredact: Sequence[str] = (),
    ) -> None:
        """With a `version`, the current one is not followed. `unredact` names what a new model may show."""
        self.settings = settings
        self._path, self._metrics, self._unredact = path, metrics, unredact
        self._pinned = bool(version)
        self._problem: str | None = None
        self._retry_at = 0.0
        self.known_versions: list[str] = []
        """Every version that the folder has been seen to hold, oldest first."""
        self.redaction_unknown: UserError | None = None
        """Set if the current version is too damaged to tell what it redacts. Raise it, unless the group's
        commits tell what was redacted so far."""
        try:
            model = self.load(version)
        except UserError as damage:
            if version:
                raise
            self._use_previous(damage)
        else:
            self._use(model)

    def load(self, version: str | None) -> Model:
        return folder.load(self._path, version)

    def detector(self, stream: Stream, version: str | None = None) -> Detector:
        """Raises `UserError` if that version is gone, or does not fit the settings."""
        return Detector(self.load(version) if version else self.current, self.settings, stream)

    def keep_redacted(self, fields: Sequence[str], version: str) -> None:
        """Before a restart, `version` redacted `fields`. Go back to it if the current one would show them.

        Raises `UserError` if that cannot be done.
        """
        if not (error := self._redaction_error(fields, self.current)):
            return
        if self._pinned or version not in self.known_versions:
            raise error
        self._use(self.load(version))
        self._report_problem(str(error))

    def newer(self, check: Callable[[Model], None] = lambda _: None) -> Model | None:
        """Switch to the folder's current version and return it, if it is new, works and passes `check`."""
        started, model = time.monotonic(), None
        if self._pinned or started < self._retry_at:
            return None
        try:
            if folder.current_version(self._path) != self.current.id:
                model = self.load(None)
                if error := self._redaction_error(self.current.redacted_fields, model):
                    raise error
                check(model)
                self._use(model)
        except Exception as error:  # whatever is wrong with that version, the one in use still works
            self._retry_at = started + _RETRY_SPACING * (time.monotonic() - started)
            is_safe_to_log = isinstance(error, UserError | OSError)
            self._report_problem(str(error) if is_safe_to_log else type(error).__name__)
            return None
        self._report_problem(None)
        if model:
            self._metrics.add(catalogue.MODEL_RELOADS)
            logs.info("switching model", model=model.id)
        return model

    def _use_previous(self, damage: UserError) -> None:
        """Serve the version before a damaged one, as a running service would, unless it redacts less."""
        try:
            model = self.load(folder.previous_version(self._path))
        except UserError:
            raise damage from None
        place = folder.version_folder(self._path, folder.current_version(self._path))
        try:
            redaction = json.loads((place / "model.json").read_bytes())["redaction"]
            if self._redaction_error(redaction["fields"] if redaction else [], model):
                raise UserError(f"{damage}, since version {model.id} before it redacts less")
        except (OSError, ValueError, LookupError, TypeError):
            self.redaction_unknown = UserError(f"{damage}, since version {model.id} may redact less")
        self._use(model)
        self._report_problem(str(damage))

    def _redaction_error(self, hidden: Sequence[str], model: Model) -> UserError | None:
        covered = [*model.redacted_fields, *self.settings.redact, *self._unredact]
        if not (shown := [field for field in hidden if not is_redacted(field, covered)]):
            return None
        return UserError(
            f"model {model.id} would show {listing(shown)}, which the model before it redacts; use a model"
            " that redacts as much or, if this is meant, restart with --unredact for each of them"
        )

    def _use(self, model: Model) -> None:
        Detector(model, self.settings).warm_up()
        self.current, listed = model, []
        with suppress(UserError, OSError):  # a damaged version that is not in use stops nothing
            listed = [version.id for version in folder.versions(self._path)]
        self.known_versions = list(dict.fromkeys([*self.known_versions, *listed, model.id]))

    def _report_problem(self, problem: str | None) -> None:
        if problem and problem != self._problem:
            self._metrics.add(catalogue.MODEL_RELOAD_FAILURES)
            logs.error("keeping the model in use", model=self.current.id, problem=problem)
        self._problem = problem
        self._metrics.set(catalogue.MODEL_RELOAD_FAILING, problem is not None)
