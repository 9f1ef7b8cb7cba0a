"""The parts of signals that are fitted with torch."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from stream_detector.arrays import Flags, Floats
from stream_detector.autoencoder.network import Network
from stream_detector.autoencoder.reconstruction import Autoencoder
from stream_detector.errors import UserError
from stream_detector.features.encoder import Encoder, clipped
from stream_detector.settings.options import TrainingOptions
from stream_detector.settings.training import NetworkSettings
from stream_detector.signals.observer import Observer
from stream_detector.signals.signal import Signal
from stream_detector.signals.training_set import TrainingSet
from stream_detector.signals.transactions.affinity import Affinity
from trainer.fitting.fit_autoencoder import FittedAutoencoder, fit_autoencoder, whitening_of
from trainer.fitting.fit_network import Progress, fit_network
from trainer.fitting.held_out import held_out_rows
from trainer.fitting.sampling import take_sample
from trainer.history.normal_events import History
from trainer.recommendations.embeddings import fit_affinity
from trainer.recommendations.item_catalogue import Catalogue
from trainer.recommendations.visits import Log, Visits


class SignalNetworks:
    def __init__(
        self, history: History, held_out: Flags, options: TrainingOptions, progress: Progress
    ) -> None:
        self._history, self._held_out, self._options, self._progress = history, held_out, options, progress
        self.training_set = TrainingSet(
            history.roles,
            history.numbers,
            history.categories,
            history.rows,
            history.seed,
            history.batches,
            self,
        )
        self.of_events: FittedAutoencoder | None = None
        """The model's autoencoder, if a signal has already asked for it."""
        self.refitted: dict[str, Signal] = {}
        """Signals fitted on all of history, which ship in place of those that the threshold was set with."""
        self.attachments: Mapping[str, bytes] = {}
        """Files for the version's folder that the service does not need."""

    def fit_events(self, signals: list[Signal]) -> tuple[Encoder, Autoencoder]:
        sample = take_sample(self._history, Observer.of(self.training_set, signals), self._held_out)
        self.of_events = fit_autoencoder(sample, self._history.rows, self._options, self._progress)
        return self.of_events.encoder, self.of_events.autoencoder

    def fit_windows(self, windows: Floats) -> tuple[Network, Floats]:
        rows, held_out = clipped(windows.astype(np.float32)), held_out_rows("sensors", len(windows))
        network, _ = fit_network(
            rows[~held_out], rows[held_out], NetworkSettings(), self._options.seed, self._progress
        )
        return network, whitening_of(rows[~held_out] - network.reconstruct(rows[~held_out]))

    def fit_embeddings(self, item: str) -> Affinity:
        """Embeddings that had seen a visit would find it likely, and the threshold would come out too low.

        So the held-out rows are judged by embeddings of the rows before them, as live events will be by those
        of all history.
        """
        history = self._history
        if item not in history.categories:
            raise UserError(f"--item names {item!r}, which is ignored or has another role; give it one")
        log = Log.of(history, item)
        if log.firsts.is_empty():
            raise UserError(f"--item names {item!r}, which no event with an entity has; name another field")

        visits = Visits.of(log.firsts)
        self.refitted[Affinity.__name__] = fit_affinity(visits, item, self.training_set)
        self.attachments = Catalogue.of(log, visits, timed=bool(history.roles.time)).files()
        earlier = Visits.of(log.firsts.filter(pl.col("place") < int(self._held_out.argmax())))
        return fit_affinity(earlier, item, self.training_set)
