"""Streaming anomaly detection for Kafka."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from stream_detector.errors import UserError

if TYPE_CHECKING:
    from stream_detector.detection.alert import Alert
    from stream_detector.detection.detector import Detector
    from stream_detector.model.folder import load
    from stream_detector.settings.detection import DetectionSettings

__all__ = ["Alert", "DetectionSettings", "Detector", "UserError", "load"]

_MODULES = {
    "Alert": "detection.alert",
    "DetectionSettings": "settings.detection",
    "Detector": "detection.detector",
    "load": "model.folder",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `--help` loads neither polars nor numba."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
