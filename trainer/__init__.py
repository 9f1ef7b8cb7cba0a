"""Fit, calibrate and inspect models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from trainer.evaluation import evaluate
    from trainer.training import train

__all__ = ["evaluate", "train"]

_MODULES = {"evaluate": "evaluation", "train": "training"}


def __getattr__(name: str) -> Any:
    """Import on first use, so that only training loads torch."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
