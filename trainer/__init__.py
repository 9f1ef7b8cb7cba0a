"""Fit, calibrate and inspect models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from trainer.codes import encode
    from trainer.evaluation import evaluate
    from trainer.recommendations.ranking import recommend
    from trainer.report.page import write_report
    from trainer.training import train

__all__ = ["encode", "evaluate", "recommend", "train", "write_report"]

_MODULES = {
    "encode": "codes",
    "evaluate": "evaluation",
    "recommend": "recommendations.ranking",
    "train": "training",
    "write_report": "report.page",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that only training loads torch."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
