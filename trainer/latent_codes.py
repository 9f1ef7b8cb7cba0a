"""`encode`: each event's code, which is the autoencoder's middle layer, and k-means clusters of the codes."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.metrics import pairwise_distances_argmin

from stream_detector.arrays import Flags, Floats, Integers
from stream_detector.detection.detector import Detector
from stream_detector.errors import UserError
from stream_detector.events.source import Readable, Source, open_source
from stream_detector.features.encoder import clipped
from stream_detector.model.folder import load
from stream_detector.model.model import Model
from stream_detector.settings.detection import DetectionSettings
from stream_detector.settings.options import EncodingOptions
from trainer.fitting.fit_codebook import k_means

_CLUSTERED_EVENTS = 20_000
_OUTLIER_FACTOR = 4
"""An outlier is this many times further from the median code than the 98th percentile of distances."""


@dataclass(frozen=True)
class Clusters:
    centres: Floats
    """The largest cluster's first."""

    @classmethod
    def fit(cls, codes: Floats, count: int, seed: int) -> Self:
        """k-means, without the outliers, each of which would take a cluster for itself.

        There are fewer than `count` if there are fewer distinct codes.
        """
        distances = np.linalg.norm(codes - np.median(codes, axis=0), axis=1)
        near = codes[distances <= _OUTLIER_FACTOR * np.quantile(distances, 0.98, method="higher")]
        codes = near if len(np.unique(near, axis=0)) >= count else codes
        means = k_means(codes, min(count, len(codes)), seed, starts=5, most_iterations=300)
        sizes = np.bincount(means.labels_)
        return cls(means.cluster_centers_[np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]])

    def of(self, codes: Floats) -> Integers:
        nearest = pairwise_distances_argmin(codes, self.centres) if len(codes) else []
        return np.asarray(nearest, np.int64)


def encode(events: Readable, model: Path | str, **settings: Any) -> pl.DataFrame:
    """A row per event: `z0`, `z1`, ... and, given `clusters=K`, `cluster`. A rejected event's row is null."""
    return pl.concat(code_batches(events, model, **settings))


def code_batches(events: Readable, model: Path | str, **settings: Any) -> Iterator[pl.DataFrame]:
    """As `encode`, in bounded memory. For clusters the events are read twice, first for a sample."""
    options = EncodingOptions.checked(settings)
    trained, source = load(model), open_source(events, options)
    clusters = None
    if options.clusters:
        sample = _sample(_codes(trained, source, options), options.seed)
        if len(sample) < options.clusters:
            raise UserError(
                f"{len(sample):,} codes cannot make {options.clusters:,} clusters; lower --clusters"
            )
        clusters = Clusters.fit(sample, options.clusters, options.seed)
    for codes, scored in _codes(trained, source, options):
        table = pl.from_numpy(codes, [f"z{position}" for position in range(codes.shape[1])], orient="row")
        if clusters:
            table = table.with_columns(cluster=clusters.of(codes))
        yield table if scored.all() else _with_null_rows(table, scored)


def _codes(model: Model, source: Source, options: EncodingOptions) -> Iterator[tuple[Floats, Flags]]:
    """For each batch, the codes of the events that could be read, and which those are."""
    detector = Detector(model, DetectionSettings(redact=options.redact, redact_key=options.redact_key))
    network, nothing = model.scorer.autoencoder.network, np.empty((0, model.encoder.width), np.float32)
    yield network.encode(nothing), np.empty(0, np.bool_)  # a table has its columns even with no events
    for verdicts in map(detector.detect, source.events(model.schema)):
        inputs = verdicts.explanation.encoded.inputs if verdicts.explanation else nothing
        yield network.encode(clipped(inputs)), verdicts.scored


def _sample(batches: Iterator[tuple[Floats, Flags]], seed: int) -> Floats:
    """Reservoir sampling: each code gets a random key, and those with the lowest keys are kept."""
    random = np.random.default_rng(seed)
    sample, _ = next(batches)
    keys = random.random(len(sample))
    for codes, _ in batches:
        keys = np.append(keys, random.random(len(codes)))
        drawn = np.argsort(keys)[:_CLUSTERED_EVENTS]
        sample, keys = np.vstack([sample, codes])[drawn], keys[drawn]
    return sample


def _with_null_rows(table: pl.DataFrame, scored: Flags) -> pl.DataFrame:
    """Insert a null row for each event that was not scored."""
    rows = np.where(scored, scored.cumsum() - 1, table.height)
    return pl.concat([table, table.clear(1)])[rows]
