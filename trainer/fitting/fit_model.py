"""The steps from history to a model: signals, encoder, network, codebook, then calibration."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from stream_detector.arrays import Floats, Integers
from stream_detector.autoencoder.network import Network
from stream_detector.autoencoder.reconstruction import Autoencoder
from stream_detector.detection.privacy import redaction_of
from stream_detector.features.encoder import Encoded, clipped
from stream_detector.model.model import Baseline, Model, Training
from stream_detector.settings.detection import DEFAULT_ALERT_RATE
from stream_detector.settings.options import TrainingOptions
from stream_detector.signals.observer import Observer
from trainer.fitting.covariance import covariance, whitener
from trainer.fitting.fit_calibration import calibrate, fit_scorer
from trainer.fitting.fit_codebook import fit_prototypes
from trainer.fitting.fit_encoder import fit_encoder
from trainer.fitting.fit_network import Progress, fit_network
from trainer.fitting.held_out import held_out_rows
from trainer.fitting.outliers import shrink_outlier_groups
from trainer.fitting.sampling import take_sample
from trainer.fitting.signal_networks import SignalNetworks
from trainer.history.normal_events import History

_RIDGE = 0.2
"""The share of the mean variance that is added in every direction before residuals are whitened."""
_RARE_BUT_NORMAL = 0.001
"""This share of history is expected to be outlying yet normal. Only an alert rate above it moves outliers."""
_MOST_WHITENING_ROWS = 40_000


@dataclass(frozen=True)
class Fit:
    model: Model
    attachments: Mapping[str, bytes]
    held_out: Encoded
    held_out_scores: Floats
    sampled: Encoded
    source_rows: Integers
    """Each sampled row's number in the source."""


def fit(history: History, skipped: dict[str, str], options: TrainingOptions, progress: Progress) -> Fit:
    alert_rate = options.alert_rate or DEFAULT_ALERT_RATE
    held_out_flags = held_out_rows(history.roles.kind, history.rows)
    networks = SignalNetworks(history, held_out_flags)
    observer = Observer.fit(networks.training_set)
    sample = take_sample(history, observer, held_out_flags)
    encoder = fit_encoder(sample, history.rows)
    sampled = encoder.encode(sample.observed, in_history=True)
    held_out = sampled.take(sample.held_out)

    inputs = shrink_outlier_groups(clipped(sampled.inputs), max(alert_rate - _RARE_BUT_NORMAL, 0))
    fitted, validation = inputs[~sample.held_out], inputs[sample.held_out]
    network, curve = fit_network(fitted, validation, options, options.seed, progress)

    progress("Calibrating", 0)
    prototypes = fit_prototypes(fitted, len(encoder.centres), options.seed)
    scorer = fit_scorer(_whitened_autoencoder(network, prototypes, fitted, validation), held_out)
    calibration, held_out_scores = calibrate(scorer, held_out, sampled.inputs[:, : len(encoder.centres)])
    model = Model(
        roles=history.roles,
        event_schema=history.schema,
        redaction=redaction_of(options),
        alert_rate=alert_rate,
        observer=observer.model_copy(update={"signals": observer.signals | networks.refitted}),
        habits=sample.habits,
        encoder=encoder,
        scorer=scorer,
        calibration=calibration,
        baseline=Baseline.of(sampled.inputs),
        training=Training(
            rows=history.rows,
            fitted_rows=len(fitted),
            events_per_day=sample.events_per_day,
            skipped=skipped,
            curve=curve,
        ),
    )
    return Fit(model, networks.attachments, held_out, held_out_scores, sampled, sample.source_rows)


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
        whitening = whitener(covariance(of_fitted), _RIDGE)
        deviation = np.sqrt(covariance(of_held_out @ whitening).diagonal().mean())
        whiteners.append((whitening / max(deviation, 1.0)).astype(np.float32))
    return unwhitened.model_copy(update={"whiteners": tuple(whiteners)})


def _thinned(rows: Floats) -> Floats:
    return rows[:: len(rows) // _MOST_WHITENING_ROWS + 1]
