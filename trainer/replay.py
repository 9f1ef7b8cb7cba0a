"""Trying a model on history. Only a `Detector` is asked, so that what is seen is what a user would see."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from stream_detector.detection.detector import Detector
from stream_detector.events.batch import Events
from stream_detector.model.model import Model
from stream_detector.settings.detection import DetectionSettings
from stream_detector.signals.training_set import ROW


@dataclass(frozen=True)
class Replay:
    model: Model
    alert_rate: float

    def detector(self) -> Detector:
        """For columns that are redacted already, and so must not be hashed again."""
        model = self.model.model_copy(update={"redaction": None})
        return Detector(model, DetectionSettings(alert_rate=self.alert_rate))


def as_events(columns: pl.DataFrame) -> Events:
    offsets = columns[ROW].to_numpy()
    return Events(columns, {}, np.zeros_like(offsets), offsets, lambda rows: [{} for _ in rows])
