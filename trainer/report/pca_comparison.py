"""Compare the network's reconstruction error with that of principal component analysis (PCA)."""

from dataclasses import dataclass

import numpy as np
from sklearn.decomposition import PCA

from stream_detector.arrays import Floats
from trainer.report.collection import ReportData

_FEWEST_EVENTS, _FEWEST_COMPONENTS = 10, 10


@dataclass(frozen=True)
class Comparison:
    """Each error is a share of the inputs' variance."""

    code_size: int
    inputs: int
    network: float
    components: Floats
    """The error left by no principal component, by one, by two, and so on."""

    @property
    def same_size(self) -> float:
        """The error left by as many components as the code has numbers."""
        return float(self.components[self.code_size])

    @property
    def as_good(self) -> int | None:
        """The fewest components that do as well as the network, if any that were tried do."""
        enough = np.flatnonzero(self.components <= self.network)
        return int(enough[0]) if len(enough) else None


def compare(data: ReportData, seed: int) -> Comparison | None:
    """Fits components on half of the sampled unflagged events and measures both on the other half.

    None if they are too few, or all alike.
    """
    network, ordinary = data.model.scorer.autoencoder.network, data.sample.inputs[~data.sample.flagged]
    fitted, unseen = ordinary[::2].astype(np.float64), ordinary[1::2]
    code_size, inputs = network.widths[len(network.layers) // 2], ordinary.shape[1]
    if len(unseen) < max(_FEWEST_EVENTS, min(code_size, inputs)) or not np.ptp(fitted, axis=0).any():
        return None
    count = min(max(3 * code_size, _FEWEST_COMPONENTS), inputs, len(fitted))
    components = PCA(count, random_state=seed % 2**32).fit(fitted)
    total = np.square(unseen - components.mean_).sum()
    explained = np.append(0, np.square(components.transform(unseen)).sum(axis=0).cumsum())
    network_error = np.square(unseen - network.reconstruct(unseen)).sum()
    # A code may be wider than the inputs. That many components leave no error.
    errors = np.pad((1 - explained / total).clip(min=0), (0, max(code_size - count, 0)))
    return Comparison(code_size, inputs, float(network_error / total), errors)
