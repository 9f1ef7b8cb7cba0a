"""Score history with a `Detector`, so that training sees the alerts that a user would see."""

import numpy as np
import polars as pl

from stream_detector.detection.detector import Detector
from stream_detector.events.batch import Events
from stream_detector.model.model import Model
from stream_detector.settings.detection import DetectionSettings
from stream_detector.signals.training_set import ROW


def history_detector(model: Model, alert_rate: float) -> Detector:
    """History's columns are redacted already, so this detector must not hash them again."""
    return Detector(model.model_copy(update={"redaction": None}), DetectionSettings(alert_rate=alert_rate))


def as_events(columns: pl.DataFrame) -> Events:
    offsets = columns[ROW].to_numpy()
    return Events(columns, {}, np.zeros_like(offsets), offsets, lambda rows: [{} for _ in rows])
