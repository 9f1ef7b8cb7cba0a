"""The steps from history to a model: signals, encoder, network, codebook, then calibration."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from stream_detector.arrays import Floats, Integers
from stream_detector.detection.privacy import redaction_of
from stream_detector.features.encoder import Encoded
from stream_detector.model.model import Baseline, Model, Training
from stream_detector.model.rhythms import Rhythms
from stream_detector.model.scorer import Scorer
from stream_detector.model.sensor_scorer import SensorScorer, sensor_calibration
from stream_detector.settings.detection import DEFAULT_ALERT_RATE
from stream_detector.settings.options import TrainingOptions
from stream_detector.signals.observer import Observer
from trainer.fitting.fit_autoencoder import fit_autoencoder
from trainer.fitting.fit_calibration import calibrate, fit_scorer
from trainer.fitting.fit_network import Progress
from trainer.fitting.held_out import held_out_rows
from trainer.fitting.sampling import take_sample
from trainer.fitting.signal_networks import SignalNetworks
from trainer.history.normal_events import History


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
    networks = SignalNetworks(history, held_out_flags, options, progress)
    observer = Observer.fit(networks.training_set)
    sample = take_sample(history, observer, held_out_flags)
    fitted = networks.of_events or fit_autoencoder(sample, history.rows, options, progress)
    sampled = fitted.encoder.encode(sample.observed, in_history=True)
    held_out = sampled.take(sample.held_out)

    scorer: Scorer | SensorScorer
    if history.roles.kind == "sensors":
        scorer = SensorScorer.of(fitted.autoencoder, observer)
        held_out_scores = scorer.score(held_out.inputs, held_out.surprises)
        # The later half, since series that are still young score unlike those that the service will see.
        calibration = sensor_calibration(np.array_split(held_out_scores, 2)[1], len(held_out_scores))
    else:
        scorer = fit_scorer(fitted.autoencoder, held_out)
        calibration, held_out_scores = calibrate(
            scorer, held_out, sampled.inputs[:, : len(fitted.encoder.centres)]
        )
    shipped = (
        signal.after_history(sample.habits) for signal in (observer.signals | networks.refitted).values()
    )
    model = Model(
        roles=history.roles,
        event_schema=history.schema,
        redaction=redaction_of(options),
        alert_rate=alert_rate,
        observer=Observer.of(networks.training_set, shipped),
        habits=sample.habits,
        rhythms=Rhythms.fit(history.batches(), history.roles),
        encoder=fitted.encoder,
        scorer=scorer,
        calibration=calibration,
        baseline=Baseline.of(sampled.inputs),
        training=Training(
            rows=history.rows,
            fitted_rows=fitted.rows,
            events_per_day=sample.events_per_day,
            skipped=skipped,
            curve=fitted.curve,
            accepted_shift=options.accept_shift,
        ),
    )
    return Fit(model, networks.attachments, held_out, held_out_scores, sampled, sample.source_rows)
