"""The sampled events' codes laid out in two dimensions, and what colours them."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from sklearn.decomposition import PCA
from sklearn.metrics import silhouette_score

from stream_detector.arrays import Flags, Floats, Integers
from stream_detector.events.schema import FieldType
from trainer.codes import Clusters
from trainer.report.survey import Survey
from trainer.report.wording import moment, portion, said

MOST_GROUPS = 10
_TRIED_CLUSTERS, _TRIAL_EVENTS = range(2, 7), 1500
_TRAITS, _LEAST_CONTRAST = 2, 0.4


@dataclass(frozen=True)
class Group:
    name: str
    share: float
    flagged: float
    traits: list[str]
    """What sets it apart from the other events."""


@dataclass(frozen=True)
class Scale:
    """Colour by degree: each point's rank from 0 to 1, or NaN, and what the ends and the middle stand for."""

    ranks: Floats
    marks: list[str]


@dataclass(frozen=True)
class Atlas:
    points: Floats
    flagged_points: Floats
    code_size: int
    groups: list[Group]
    members: Integers
    """Each point's place in `groups`. Past `MOST_GROUPS`, the last group holds all the rest."""
    scale: Scale | None


def lay_out(survey: Survey, clusters: int | None, seed: int) -> Atlas:
    sample, network = survey.sample, survey.model.scorer.autoencoder.network
    codes, flagged_codes = network.encode(sample.inputs), network.encode(survey.flagged_sample.inputs)
    axes = _axes(codes, sample.flagged, seed)
    points, flagged_points = codes @ axes, flagged_codes @ axes
    if codes.shape[1] == 1:
        points[:, 1], flagged_points[:, 1] = (
            np.log(selection.facts["score"].to_numpy()) for selection in (sample, survey.flagged_sample)
        )

    if survey.color_by:
        values = sample.events.columns[survey.color_by]
        is_time = survey.model.schema.fields.get(survey.color_by) is FieldType.TIME
        if scale := _scale(values, survey.model.schema.time_zone if is_time else None):
            return Atlas(points, flagged_points, codes.shape[1], [], np.empty(0, np.intp), scale)
    else:
        numbers = Clusters.fit(codes, clusters or _natural_count(codes, seed), seed).of(codes)
        values = "Cluster " + pl.Series(numbers).cast(pl.String)
    names, members = _commonest(values)
    groups = [
        Group(name, float(own.mean()), float(sample.flagged[own].mean()), _traits(survey, own))
        for name, own in zip(names, np.arange(len(names))[:, None] == members, strict=True)
    ]
    return Atlas(points, flagged_points, codes.shape[1], groups, members, None)


def _axes(codes: Floats, flagged: Flags, seed: int) -> Floats:
    """Anomalies do not choose the directions, or a few of them would flatten the rest."""
    ordinary = codes if flagged.mean() > 0.5 else codes[~flagged]
    if codes.shape[1] <= 2 or len(ordinary) <= 2 or not np.ptp(ordinary, axis=0).any():
        return np.eye(codes.shape[1], 2)
    directions: Floats = PCA(2, random_state=seed % 2**32).fit(ordinary.astype(np.float64)).components_.T
    return directions


def _natural_count(codes: Floats, seed: int) -> int:
    """The number of clusters with the best silhouette."""
    codes = codes[:_TRIAL_EVENTS]

    def silhouette(count: int) -> float:
        members = Clusters.fit(codes, count, seed).of(codes)
        return float(silhouette_score(codes, members)) if 1 < len(set(members)) < len(codes) else -1.0

    return max(_TRIED_CLUSTERS, key=silhouette)


def _scale(values: pl.Series, zone: str | None) -> Scale | None:
    """For numbers and times of many values."""
    numbers = values.cast(pl.Float64, strict=False).fill_nan(None)
    if numbers.count() < values.count() or numbers.drop_nulls().n_unique() <= MOST_GROUPS:
        return None
    marks = np.quantile(numbers.drop_nulls().to_numpy(), [0, 0.5, 1], method="nearest").tolist()
    ranks = (numbers.rank() - 1) / (numbers.count() - 1)
    return Scale(ranks.to_numpy(), [moment(int(mark), zone) if zone else said(mark) for mark in marks])


def _commonest(values: pl.Series) -> tuple[list[str], Integers]:
    counts = values.alias("value").value_counts().sort("count", "value", descending=[True, False])
    named = counts["value"].head(MOST_GROUPS).to_list()
    places = {value: place for place, value in enumerate(named)}
    rest = [f"{counts.height - MOST_GROUPS:,} more"] if counts.height > MOST_GROUPS else []
    return [*map(said, named), *rest], np.array([places.get(value, MOST_GROUPS) for value in values])


def _traits(survey: Survey, own: Flags) -> list[str]:
    """The fields that differ most inside the group, each contrast running from 0 for alike to 1 for apart."""
    if own.all():
        return []
    observer, columns = survey.model.observer, survey.sample.events.columns
    numbers = [field for field in observer.numbers if field != survey.color_by]
    found: list[tuple[float, str]] = []
    if numbers:
        matrix = columns[numbers].to_numpy()
        inside, outside = matrix[own][:_TRIAL_EVENTS], matrix[~own][:_TRIAL_EVENTS]
        pairs = np.arange(max(len(inside), len(outside)))
        first, second = inside[pairs % len(inside)], outside[pairs % len(outside)]
        contrasts = abs((first > second).mean(axis=0) - (first < second).mean(axis=0))
        for position in np.argsort(-contrasts, kind="stable")[:_TRAITS]:
            column = columns[numbers[position]]
            here, elsewhere = said(column.filter(own).median()), said(column.filter(~own).median())
            found.append((contrasts[position], f"{said(column.name)} about {here} (others {elsewhere})"))
    for field in observer.categories:
        if field != survey.color_by:
            value = columns[field].filter(own).mode().sort()[0]
            has = columns[field].eq_missing(value).to_numpy()
            text = f"{said(field)} is {said(value, 24)} in {portion(has[own].mean())}"
            found.append((has[own].mean() - has[~own].mean(), text))
    return [text for contrast, text in sorted(found, reverse=True)[:_TRAITS] if contrast >= _LEAST_CONTRAST]
