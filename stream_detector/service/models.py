"""The model folder, watched for another version."""

import time
from pathlib import Path

from stream_detector.detection.detector import Detector
from stream_detector.detection.stream import Stream
from stream_detector.errors import UserError
from stream_detector.model import folder
from stream_detector.model.model import Model
from stream_detector.service import catalogue, logs
from stream_detector.service.metrics import Metrics
from stream_detector.settings.detection import DetectionSettings

_RETRY_COST = 20
"""A version that failed to load may still be being copied. Trying again takes a twentieth of the time."""


class Models:
    def __init__(self, path: Path, settings: DetectionSettings, metrics: Metrics) -> None:
        self._path, self._settings, self._metrics = path, settings, metrics
        self._problem: str | None = None
        self._retry_at = 0.0
        self.current = self._tried(folder.load(path))

    def detector(self, stream: Stream, version: str | None = None) -> Detector:
        """Raises `UserError` if that version is gone, or does not fit the settings."""
        return Detector(folder.load(self._path, version) if version else self.current, self._settings, stream)

    def newer(self) -> Model | None:
        """The folder's current version, once, if it is another one and it works."""
        started, model = time.monotonic(), None
        if started < self._retry_at:
            return None
        try:
            if folder.current_version(self._path) != self.current.id:
                model = self.current = self._tried(folder.load(self._path))
        except Exception as error:  # whatever is wrong with that version, the one in use still works
            self._retry_at = started + _RETRY_COST * (time.monotonic() - started)
            self._note(str(error) if isinstance(error, UserError | OSError) else type(error).__name__)
            return None
        self._note(None)
        if model:
            self._metrics.add(catalogue.MODEL_RELOADS)
            logs.info("switching model", model=model.id)
        return model

    def _tried(self, model: Model) -> Model:
        Detector(model, self._settings).warm_up()
        return model

    def _note(self, problem: str | None) -> None:
        if problem and problem != self._problem:
            self._metrics.add(catalogue.MODEL_RELOAD_FAILURES)
            logs.error("keeping the model in use", model=self.current.id, problem=problem)
        self._problem = problem
        self._metrics.set(catalogue.MODEL_RELOAD_FAILING, problem is not None)
