"""Us and the peers, each with its default settings."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

import trainer
from benchmarks.quality.cases import Case
from stream_detector import Detector
from stream_detector.arrays import Floats
from stream_detector.detection.threshold import Threshold
from stream_detector.events.source import open_source
from stream_detector.settings.training import Roles
from trainer.history.inference import infer

_ONE_HOT_VALUES = 30
_PEER_HISTORY_ROWS = 50_000


@dataclass(frozen=True)
class Scores:
    scores: Floats
    thresholds: Floats | None = None
    thresholds_at_1_percent: Floats | None = None
    top_fields: dict[int, str] = field(default_factory=dict)
    """Of the flagged rows."""


def stream_detector(case: Case, seed: int) -> Scores:
    with tempfile.TemporaryDirectory() as folder:
        model = trainer.train(case.history, folder, seed=seed, **case.settings).model
    tables = [Detector(model).score(run).table() for run in case.runs]
    looser = [Threshold(model.calibration, 0.01).follow(table["score"].to_numpy()) for table in tables]
    table = pl.concat(tables).with_row_index()
    top_fields = dict(table.filter("flagged").select("index", "top_field").iter_rows())
    return Scores(
        table["score"].to_numpy(), table["threshold"].to_numpy(), np.concatenate(looser), top_fields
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


CONTENDERS: dict[str, Callable[[Case, int], Scores]] = {
    "Stream Detector": stream_detector,
    "PyOD AutoEncoder": pyod_autoencoder,
    "PyOD KNN": pyod_knn,
    "PyOD IForest": pyod_iforest,
    "River HST": river_half_space_trees,
}
UNSEEDED = {"PyOD KNN"}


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
    named = [column.cast(pl.Float64).fill_null(0).alias(str(at)) for at, column in enumerate(columns)]
    return history.select(named).to_numpy(), [run.select(named).to_numpy() for run in runs]
