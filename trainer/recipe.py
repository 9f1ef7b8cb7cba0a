"""What differs between the kinds of model when training."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from stream_detector.arrays import Flags
from stream_detector.features.records import Records
from stream_detector.features.sensors.context import Sensors
from stream_detector.features.transactions.context import Transactions

_BLOCKS = 200


@dataclass(frozen=True)
class Recipe:
    context: Records | Sensors | Transactions
    held_out: Flags
    """The rows of history that calibrate the threshold. The network is fitted on the others."""
    attachments: Mapping[str, bytes] = field(default_factory=dict)
    """Files for the version's folder that the service does not need."""
    final_context: Transactions | None = None
    """What ships in place of `context`, where that had to be fitted without the held-out rows."""


def scattered_rows(rows: int) -> Flags:
    """In blocks, since a held-out row beside a fitted twin would score too well.

    A fifth of a short history, and half of a long one, where the threshold gains more from rows than the
    network.
    """
    period = 5 if rows < 20_000 else 3 if rows < 60_000 else 2
    blocks = np.arange(rows) * min(rows, _BLOCKS) // rows
    return np.equal(blocks % period, period - 1)


def latest_rows(rows: int, share: float) -> Flags:
    return np.arange(rows) >= rows * (1 - share)
