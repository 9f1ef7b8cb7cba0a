"""Which rows of history calibrate the threshold. The network is fitted on the others."""

import numpy as np

from stream_detector.arrays import Flags
from stream_detector.settings.training import Kind


def held_out_rows(kind: Kind, rows: int) -> Flags:
    places = np.arange(rows)
    match kind:
        case "transactions":
            # The latest quarter, since habits are then as established as they will be for live events.
            return places >= rows * 0.75
        case "sensors":
            # Five long stretches, since neighbouring readings are alike.
            return np.equal(places * 20 // rows % 4, 3)
        case "records":
            # A fifth of a short history and half of a long one, where the threshold gains more from rows than
            # the network does. They are in blocks, as a held-out row beside a fitted twin scores too well.
            period = 5 if rows < 20_000 else 3 if rows < 60_000 else 2
            return np.equal(places * min(rows, 200) // rows % period, period - 1)
