"""`recommend`: the likeliest items that an entity has not had."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from stream_detector.arrays import Integers
from stream_detector.detection.privacy import redactor
from stream_detector.errors import UserError
from stream_detector.events.in_memory import InMemoryReader
from stream_detector.events.schema import FieldType, Schema
from stream_detector.features.hashing import name_entities
from stream_detector.model import folder
from stream_detector.model.model import Model
from stream_detector.settings.detection import RedactionSettings
from stream_detector.settings.options import RecommendationSettings
from stream_detector.signals.transactions.affinity import Affinity
from trainer.recommendations.item_catalogue import Catalogue

_MOST_CELLS = 2_000_000
"""Entities are ranked a few at a time, so that no matrix of all entities by all items is ever made."""


class RecommendationOptions(RecommendationSettings, RedactionSettings):
    pass


def recommend(model: Path | str, entities: Sequence[object] = (), **settings: Any) -> pl.DataFrame:
    """`entity`, `rank`, `item` and `score`, for the `entities` or else for all. `top=10` items each.

    A score is the chance that the item is the entity's next new one.
    """
    return pl.concat(recommendation_batches(model, entities, **settings))


def recommendation_batches(
    model: Path | str, entities: Sequence[object] = (), **settings: Any
) -> Iterator[pl.DataFrame]:
    """As `recommend`, in bounded memory."""
    options, trained = RecommendationOptions.checked(settings), folder.load(model)
    affinity = trained.observer.signal(Affinity)
    if affinity is None:
        raise UserError("the model knows no items; train it with --kind transactions, --entity and --item")
    catalogue = Catalogue.read(folder.version_folder(Path(model), trained.id))
    names = [*map(str, [entities] if isinstance(entities, str) else entities), *options.for_entities]
    known = catalogue.entities["name"]
    rows = _find(names, known, trained, options) if names else known.arg_sort().to_numpy()
    step = max(_MOST_CELLS // catalogue.items.height, 1)
    for start in range(0, len(rows), step):
        yield _ranked(affinity, catalogue, rows[start : start + step], options.top)


def _find(names: list[str], known: pl.Series, model: Model, settings: RedactionSettings) -> Integers:
    """Each name's row. It may be given as `recommend` prints it, or as events have it, before redaction."""
    fields = model.roles.entity
    parts = [dict(zip(fields, name.split("/", len(fields) - 1), strict=False)) for name in names]
    schema = Schema(fields=dict.fromkeys(fields, FieldType.CATEGORY), optional=tuple(fields))
    events = InMemoryReader(schema).read(parts)
    if settings.redact_key:
        events = redactor(settings, model)(events)
    rows = dict(zip(known, range(len(known)), strict=True))
    found = []
    for place, (name, stored) in enumerate(zip(names, name_entities(events.columns, fields), strict=True), 1):
        if (row := rows.get(name, rows.get(stored))) is None:
            if model.redaction:  # the name may be a card number
                cure = "give its hash, or set STREAM_DETECTOR_REDACT_KEY and give it as events have it"
                raise UserError(f"entity number {place} of --for had no item in history; {cure}")
            raise UserError(f"{name!r} had no item in history; give an entity that had, such as {known[0]!r}")
        found.append(row)
    return np.array(list(dict.fromkeys(found)))


def _ranked(affinity: Affinity, catalogue: Catalogue, rows: Integers, top: int) -> pl.DataFrame:
    """`P(item | entity)` is `exp(lift) * popularity`, normalised over the items that it has not had."""
    entities, items = catalogue.entities[rows], catalogue.items
    lifts = affinity.entity_embeddings[rows] * affinity.signs @ affinity.item_embeddings.T
    chances = np.exp(lifts.clip(-30, 30)) * items["popularity"].to_numpy()
    had = entities.select("had").with_row_index().explode("had")
    chances[had["index"], had["had"]] = 0

    top = min(top, items.height)
    best = np.argpartition(-chances, top - 1, axis=1)[:, :top]
    best = np.take_along_axis(best, np.argsort(-np.take_along_axis(chances, best, 1), kind="stable"), 1)
    scores = np.take_along_axis(chances, best, 1) / chances.sum(axis=1, keepdims=True).clip(min=1e-300)
    ranked = pl.DataFrame(
        {
            "entity": entities["name"].gather(np.arange(len(rows)).repeat(top)),
            "rank": np.tile(np.arange(1, top + 1), len(rows)),
            "item": items["name"].gather(best.ravel()),
            "score": scores.ravel(),
        }
    )
    return ranked.filter(pl.col("score") > 0)
