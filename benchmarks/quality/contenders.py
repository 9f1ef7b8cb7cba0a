"""Stream Detector and its peers, each with its default settings."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import trainer
from benchmarks.quality.cases import Case
from stream_detector import Detector
from stream_detector.arrays import Flags, Floats
from stream_detector.detection.threshold import Threshold
from stream_detector.events.source import open_source
from stream_detector.model.folder import holds_model, load
from stream_detector.model.model import Model
from stream_detector.settings.training import Roles
from trainer.history.inference import infer
from trainer.paging import pages_of

_ONE_HOT_VALUES = 30
_PEER_HISTORY_ROWS = 50_000
_SHINGLE_ROWS = 8
_PEER_ALERT_RATE = 0.001
_PEER_QUIET_ROWS = 50


@dataclass(frozen=True)
class Scores:
    """What a contender made of a case, with an item for each row of its runs."""

    scores: Floats
    thresholds: Floats | None = None
    pages: Flags | None = None
    thresholds_at_1_percent: Floats | None = None
    top_fields: dict[int, str] = field(default_factory=dict)
    """Of the flagged rows."""


def train(case: Case, seed: int, cache: Path | None) -> Model:
    """A model in the cache is used as it is, whichever code trained it."""
    with tempfile.TemporaryDirectory() as scratch:
        place = Path(cache or scratch, case.name, f"seed-{seed}")
        if not holds_model(place):
            trainer.train(case.history, place, seed=seed, **case.settings)
        return load(place)


def score(model: Model, case: Case) -> Scores:
    tables = []
    for run in case.runs:
        verdicts = Detector(model).score(run)
        at_1_percent = Threshold(model.calibration, 0.01).follow(verdicts.scores)
        tables.append(verdicts.table().with_columns(page=pages_of(verdicts), at_1_percent=at_1_percent))
    table = pl.concat(tables).with_row_index()
    return Scores(
        scores=table["score"].to_numpy(),
        thresholds=table["threshold"].to_numpy(),
        pages=table["page"].to_numpy(),
        thresholds_at_1_percent=table["at_1_percent"].to_numpy(),
        top_fields=dict(table.filter("flagged").select("index", "top_field").iter_rows()),
    )


def pyod_autoencoder(case: Case, seed: int) -> Scores:
    from pyod.models.auto_encoder import AutoEncoder

    return _pyod(AutoEncoder(random_state=seed, verbose=0), case)


def pyod_knn(case: Case, seed: int) -> Scores:
    from pyod.models.knn import KNN

    return _pyod(KNN(), case)


def pyod_iforest(case: Case, seed: int) -> Scores:
    from pyod.models.iforest import IForest

    return _pyod(IForest(random_state=seed), case)


def river_half_space_trees(case: Case, seed: int) -> Scores:
    """Scaled to history's range as the trees require, and learning from each event after scoring it."""
    from river.anomaly import HalfSpaceTrees

    history, runs = _matrices(case)
    low, span = history.min(axis=0), np.ptp(history, axis=0).clip(min=1e-9)
    scores = []
    for run in runs:
        trees = HalfSpaceTrees(seed=seed)
        for row in ((history[-2 * trees.window_size :] - low) / span).tolist():  # they keep one window
            trees.learn_one(dict(enumerate(row)))
        for row in ((run - low) / span).tolist():
            event = dict(enumerate(row))
            scores.append(trees.score_one(event))
            trees.learn_one(event)
    return Scores(np.array(scores))


def random_cut_forest(case: Case, seed: int) -> Scores:
    """Guha et al. 2016, in Amazon's implementation. It learns from each event after scoring it.

    A point of a series is its last few rows, which the paper calls a shingle. The threshold needs no labels:
    it is the score that 0.1% of history exceeded, which is Stream Detector's default alert rate.
    """
    from krcf import RandomCutForest

    history, runs = _matrices(case)
    shingle = _SHINGLE_ROWS if case.settings.get("kind") == "sensors" else 1
    scores, thresholds, pages = [], [], []
    for run in runs:
        forest = RandomCutForest({"dimensions": run.shape[1], "shingle_size": shingle, "random_seed": seed})
        stream = []
        for row in np.vstack([history, run]).tolist():
            stream.append(forest.score(row))
            forest.update(row)
        of_history, of_run = np.split(stream, [len(history)])
        threshold = np.quantile(of_history, 1 - _PEER_ALERT_RATE)
        scores.append(of_run)
        thresholds.append(np.full(len(run), threshold))
        pages.append(_first_after_quiet(of_run > threshold))
    return Scores(np.concatenate(scores), np.concatenate(thresholds), np.concatenate(pages))


OURS = "Stream Detector"
PEERS: dict[str, Callable[[Case, int], Scores]] = {
    "PyOD AutoEncoder": pyod_autoencoder,
    "PyOD KNN": pyod_knn,
    "PyOD IForest": pyod_iforest,
    "River HST": river_half_space_trees,
    "Random Cut Forest": random_cut_forest,
}
UNSEEDED = {"PyOD KNN"}


def _first_after_quiet(flagged: Flags) -> Flags:
    """A peer has no incidents, so its pages are the flagged rows that follow a spell with none."""
    rows = np.flatnonzero(flagged)
    pages = np.zeros_like(flagged)
    pages[rows[np.diff(rows, prepend=-np.inf) > _PEER_QUIET_ROWS]] = True
    return pages


def _pyod(detector: Any, case: Case) -> Scores:
    history, runs = _matrices(case)
    detector.fit(history)
    return Scores(detector.decision_function(np.vstack(runs)))


def _matrices(case: Case) -> tuple[Floats, list[Floats]]:
    """Peers take numbers only: the fields that we measure, standardised, with common categories one-hot."""
    roles = Roles(**case.settings)
    inference = infer(case.history, roles)
    history, *runs = (
        pl.concat(events.columns for events in open_source(table).events(inference.schema))
        for table in (case.history, *case.runs)
    )
    if roles.label:
        history = history.filter(~pl.col(roles.label))
    history = history.tail(_PEER_HISTORY_ROWS)
    columns = []
    for name in inference.measured:
        values = history[name]
        if values.dtype == pl.String:
            common = values.drop_nulls().value_counts().sort("count", name, descending=True)[name]
            columns += [pl.col(name) == value for value in common.head(_ONE_HOT_VALUES)]
        else:
            mean, deviation = np.nanmean(numbers := values.cast(pl.Float64).to_numpy()), np.nanstd(numbers)
            columns.append((pl.col(name).cast(pl.Float64) - mean) / (deviation if deviation > 1e-9 else 1))
    named = [column.cast(pl.Float64).fill_null(0).alias(str(n)) for n, column in enumerate(columns)]
    return history.select(named).to_numpy(), [run.select(named).to_numpy() for run in runs]
