"""Fit the encoder, the network and the codebook on a sample of history."""

from dataclasses import dataclass

import numpy as np

from stream_detector.arrays import Floats
from stream_detector.autoencoder.network import Network
from stream_detector.autoencoder.reconstruction import Autoencoder
from stream_detector.features.encoder import Encoder, clipped
from stream_detector.settings.detection import DEFAULT_ALERT_RATE
from stream_detector.settings.options import TrainingOptions
from trainer.fitting.covariance import covariance, whitener
from trainer.fitting.fit_codebook import fit_prototypes
from trainer.fitting.fit_encoder import fit_encoder
from trainer.fitting.fit_network import Curve, Progress, fit_network
from trainer.fitting.outliers import shrink_outlier_groups
from trainer.fitting.sampling import Sample

_RIDGE = 0.2
"""The share of the mean variance that is added in every direction before residuals are whitened."""
_RARE_BUT_NORMAL = 0.001
"""This share of history is expected to be outlying yet normal. Only an alert rate above it moves outliers."""
_MOST_WHITENING_ROWS = 40_000


@dataclass(frozen=True)
class FittedAutoencoder:
    encoder: Encoder
    autoencoder: Autoencoder
    curve: Curve
    rows: int


def fit_autoencoder(
    sample: Sample, rows: int, options: TrainingOptions, progress: Progress
) -> FittedAutoencoder:
    encoder = fit_encoder(sample, rows)
    outlier_share = max((options.alert_rate or DEFAULT_ALERT_RATE) - _RARE_BUT_NORMAL, 0)
    inputs = shrink_outlier_groups(clipped(encoder.encode(sample.observed).inputs), outlier_share)
    fitted, validation = inputs[~sample.held_out], inputs[sample.held_out]
    network, curve = fit_network(fitted, validation, options, options.seed, progress)

    progress("Calibrating", 0)
    prototypes = fit_prototypes(fitted, len(encoder.centres), options.seed)
    return FittedAutoencoder(
        encoder, _whitened_autoencoder(network, prototypes, fitted, validation), curve, len(fitted)
    )


def whitening_of(residuals: Floats) -> Floats:
    return whitener(covariance(residuals), _RIDGE)


def _whitened_autoencoder(
    network: Network, prototypes: Floats, fitted: Floats, validation: Floats
) -> Autoencoder:
    """The whitening matrices come from the fitted rows, or the held-out rows would score too low.

    Each is then scaled down until the held-out rows' whitened residuals have a mean variance of at most 1.
    """
    identity = np.eye(fitted.shape[1], dtype=np.float32)
    unwhitened = Autoencoder(network=network, prototypes=prototypes, whiteners=(identity, identity))
    whiteners = []
    residuals = unwhitened.residuals(_thinned(fitted)), unwhitened.residuals(_thinned(validation))
    for of_fitted, of_held_out in zip(*residuals, strict=True):
        whitening = whitening_of(of_fitted)
        deviation = np.sqrt(covariance(of_held_out @ whitening).diagonal().mean())
        whiteners.append((whitening / max(deviation, 1.0)).astype(np.float32))
    return unwhitened.model_copy(update={"whiteners": tuple(whiteners)})


def _thinned(rows: Floats) -> Floats:
    return rows[:: len(rows) // _MOST_WHITENING_ROWS + 1]
