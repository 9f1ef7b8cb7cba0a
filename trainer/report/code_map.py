"""The map of the codes: sampled events projected to two dimensions, and the groups that colour them."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from sklearn.decomposition import PCA
from sklearn.metrics import silhouette_score

from stream_detector.arrays import Flags, Floats, Integers
from stream_detector.events.schema import FieldType
from trainer.latent_codes import Clusters
from trainer.report.collection import ReportData
from trainer.report.fields import commonest_first
from trainer.report.formatting import share_text, time_text, value_text

_MOST_GROUPS = 10
_CLUSTER_COUNTS = range(2, 7)
_COMPARED_EVENTS = 1500
"""The most events used to choose a number of clusters, or to compare a group with the rest."""
_TRAITS, _LEAST_CONTRAST = 2, 0.4
"""A group is described by up to this many fields, each of which differs by at least this contrast."""


@dataclass(frozen=True)
class Group:
    name: str
    share: float
    flagged: float
    """The share of the group that was flagged."""
    traits: list[str]
    """What sets it apart from the other events."""


@dataclass(frozen=True)
class ColorScale:
    """A continuous colour scale."""

    ranks: Floats
    """Each point's rank from 0 to 1, or NaN."""
    marks: list[str]
    """The labels of the lowest, median and highest value."""


@dataclass(frozen=True)
class CodeMap:
    points: Floats
    flagged_points: Floats
    code_size: int
    groups: list[Group]
    members: Integers
    """Each point's place in `groups`. Past `_MOST_GROUPS`, the last group holds all the rest."""
    scale: ColorScale | None
    """In place of `groups`, when the map is coloured by a number or time."""


def map_codes(data: ReportData, clusters: int | None, seed: int) -> CodeMap:
    sample, network = data.sample, data.model.scorer.autoencoder.network
    codes, flagged_codes = network.encode(sample.inputs), network.encode(data.flagged_sample.inputs)
    projection = _projection(codes, sample.flagged, seed)
    points, flagged_points = codes @ projection, flagged_codes @ projection
    if codes.shape[1] == 1:  # the log of the score is the second axis
        points[:, 1] = np.log(sample.facts["score"].to_numpy())
        flagged_points[:, 1] = np.log(data.flagged_sample.facts["score"].to_numpy())

    if data.color_by:
        values = sample.events.columns[data.color_by]
        is_time = data.model.schema.fields.get(data.color_by) is FieldType.TIME
        if scale := _scale(values, data.model.schema.time_zone if is_time else None):
            return CodeMap(points, flagged_points, codes.shape[1], [], np.empty(0, np.intp), scale)
    else:
        numbers = Clusters.fit(codes, clusters or _best_cluster_count(codes, seed), seed).of(codes)
        values = "Cluster " + pl.Series(numbers).cast(pl.String)
    names, members = _group_by_value(values)
    groups = [
        Group(name, float(in_group.mean()), float(sample.flagged[in_group].mean()), _traits(data, in_group))
        for name, in_group in zip(names, np.arange(len(names))[:, None] == members, strict=True)
    ]
    return CodeMap(points, flagged_points, codes.shape[1], groups, members, None)


def _projection(codes: Floats, flagged: Flags, seed: int) -> Floats:
    """The first two principal components. Flagged events are left out, since a few would dominate them."""
    ordinary = codes if flagged.mean() > 0.5 else codes[~flagged]
    if codes.shape[1] <= 2 or len(ordinary) <= 2 or not np.ptp(ordinary, axis=0).any():
        return np.eye(codes.shape[1], 2)
    directions: Floats = PCA(2, random_state=seed % 2**32).fit(ordinary.astype(np.float64)).components_.T
    return directions


def _best_cluster_count(codes: Floats, seed: int) -> int:
    """The number of k-means clusters with the highest mean silhouette coefficient."""
    codes = codes[:_COMPARED_EVENTS]

    def silhouette(count: int) -> float:
        members = Clusters.fit(codes, count, seed).of(codes)
        return float(silhouette_score(codes, members)) if 1 < len(set(members)) < len(codes) else -1.0

    return max(_CLUSTER_COUNTS, key=silhouette)


def _scale(values: pl.Series, zone: str | None) -> ColorScale | None:
    """None unless the values are numbers or times, with too many distinct ones for a group each."""
    numbers = values.cast(pl.Float64, strict=False).fill_nan(None)
    if numbers.count() < values.count() or numbers.drop_nulls().n_unique() <= _MOST_GROUPS:
        return None
    marks = np.quantile(numbers.drop_nulls().to_numpy(), [0, 0.5, 1], method="nearest").tolist()
    ranks = (numbers.rank() - 1) / (numbers.count() - 1)
    labels = [time_text(int(mark), zone) if zone else value_text(mark) for mark in marks]
    return ColorScale(ranks.to_numpy(), labels)


def _group_by_value(values: pl.Series) -> tuple[list[str], Integers]:
    """The names of the groups, and each value's position among them."""
    counts = commonest_first(values)
    named = counts["value"].head(_MOST_GROUPS).to_list()
    places = {value: place for place, value in enumerate(named)}
    rest = [f"{counts.height - _MOST_GROUPS:,} more"] if counts.height > _MOST_GROUPS else []
    return [*map(value_text, named), *rest], np.array([places.get(value, _MOST_GROUPS) for value in values])


def _traits(data: ReportData, in_group: Flags) -> list[str]:
    """Describe the fields in which the group differs most from the other events.

    A contrast is 0 for no difference and 1 for no overlap. For a number it is the size of Cliff's delta,
    `P(inside > outside) - P(inside < outside)`. For a category it is the share of the group that has its
    commonest value, less that share outside.
    """
    if in_group.all():
        return []
    observer, columns = data.model.observer, data.sample.events.columns
    numbers = [field for field in observer.numbers if field != data.color_by]
    found: list[tuple[float, str]] = []
    if numbers:
        matrix = columns[numbers].to_numpy()
        inside, outside = matrix[in_group][:_COMPARED_EVENTS], matrix[~in_group][:_COMPARED_EVENTS]
        pairs = np.arange(max(len(inside), len(outside)))
        first, second = inside[pairs % len(inside)], outside[pairs % len(outside)]
        contrasts = abs((first > second).mean(axis=0) - (first < second).mean(axis=0))
        for position in np.argsort(-contrasts, kind="stable")[:_TRAITS]:
            column = columns[numbers[position]]
            here, elsewhere = (value_text(column.filter(rows).median()) for rows in (in_group, ~in_group))
            text = f"{value_text(column.name)} about {here} (others {elsewhere})"
            found.append((contrasts[position], text))
    for field in observer.categories:
        if field != data.color_by:
            value = columns[field].filter(in_group).mode().sort()[0]
            has = columns[field].eq_missing(value).to_numpy()
            text = f"{value_text(field)} is {value_text(value, 24)} in {share_text(has[in_group].mean())}"
            found.append((has[in_group].mean() - has[~in_group].mean(), text))
    return [text for contrast, text in sorted(found, reverse=True)[:_TRAITS] if contrast >= _LEAST_CONTRAST]
