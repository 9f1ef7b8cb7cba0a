"""From history to a model."""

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
from trainer.fitting.calibration import calibrate, fit_scorer
from trainer.fitting.codebook import fit_prototypes
from trainer.fitting.covariance import covariance, whitener
from trainer.fitting.encoder import fit_encoder
from trainer.fitting.held_out import held_out_rows
from trainer.fitting.network import Progress, fit_network
from trainer.fitting.outliers import pulled_in
from trainer.fitting.sampling import take_sample
from trainer.fitting.signal_networks import SignalNetworks
from trainer.history.normal_events import History

_RIDGE = 0.2
_RARE_BUT_NORMAL = 0.001
"""At alert rates this low, the oddest rows of history are mostly rare normal ones, and worth learning."""


@dataclass(frozen=True)
class Fit:
    model: Model
    attachments: Mapping[str, bytes]
    held_out: Encoded
    held_out_scores: Floats
    sampled: Encoded
    places: Integers
    """Of the sampled rows in the source."""


def fit(history: History, skipped: dict[str, str], options: TrainingOptions, progress: Progress) -> Fit:
    alert_rate = options.alert_rate or DEFAULT_ALERT_RATE
    held_out_flags = held_out_rows(history.roles.kind, history.rows)
    networks = SignalNetworks(history, held_out_flags)
    observer = Observer.fit(networks.training_set)
    sample = take_sample(history, observer, held_out_flags)
    encoder = fit_encoder(sample, history.rows)
    sampled = encoder.encode(sample.observed, in_history=True)
    held_out = sampled.take(sample.held_out)

    learned = pulled_in(clipped(sampled.inputs), max(alert_rate - _RARE_BUT_NORMAL, 0))
    fitted, checked = learned[~sample.held_out], learned[sample.held_out]
    network, curve = fit_network(fitted, checked, options, options.seed, progress)

    progress("Calibrating", 0)
    prototypes = fit_prototypes(fitted, len(encoder.centres), options.seed)
    scorer = fit_scorer(_autoencoder(network, prototypes, fitted, checked), held_out)
    calibration, held_out_scores = calibrate(scorer, held_out, len(encoder.centres))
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
    return Fit(model, networks.attachments, held_out, held_out_scores, sampled, sample.places)


def _autoencoder(network: Network, prototypes: Floats, fitted: Floats, checked: Floats) -> Autoencoder:
    """Whitening is learned on fitted rows, or held-out rows would score too low.

    Only its size comes from them.
    """
    identity = np.eye(fitted.shape[1], dtype=np.float32)
    plain = Autoencoder(network=network, prototypes=prototypes, whiteners=(identity, identity))
    whiteners = []
    residuals = plain.residuals(_thinned(fitted)), plain.residuals(_thinned(checked))
    for own, unseen in zip(*residuals, strict=True):
        whitening = whitener(covariance(own), _RIDGE)
        size = np.sqrt(covariance(unseen @ whitening).diagonal().mean())
        whiteners.append((whitening / max(size, 1.0)).astype(np.float32))
    return plain.model_copy(update={"whiteners": tuple(whiteners)})


def _thinned(rows: Floats) -> Floats:
    return rows[:: len(rows) // 40_000 + 1]
