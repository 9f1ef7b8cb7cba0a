"""The parts of signals that are fitted with torch."""

from collections.abc import Mapping

import polars as pl

from stream_detector.arrays import Flags
from stream_detector.errors import UserError
from stream_detector.signals.signal import Signal
from stream_detector.signals.training_set import TrainingSet
from stream_detector.signals.transactions.affinity import Affinity
from trainer.history.normal_events import History
from trainer.recommendations.embeddings import fit_affinity
from trainer.recommendations.item_catalogue import Catalogue
from trainer.recommendations.visits import Log, Visits


class SignalNetworks:
    def __init__(self, history: History, held_out: Flags) -> None:
        self._history, self._held_out = history, held_out
        self.training_set = TrainingSet(
            history.roles,
            history.numbers,
            history.categories,
            history.rows,
            history.seed,
            history.batches,
            self,
        )
        self.refitted: dict[str, Signal] = {}
        """Signals fitted on all of history, which ship in place of those that the threshold was set with."""
        self.attachments: Mapping[str, bytes] = {}
        """Files for the version's folder that the service does not need."""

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
