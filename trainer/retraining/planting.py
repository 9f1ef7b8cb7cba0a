"""Plant anomalies of known sizes in normal events, to measure how large one must be to be flagged."""

import math

import numpy as np
import polars as pl

from stream_detector.arrays import Floats
from stream_detector.settings.training import Roles

DOUBLINGS = 12
"""A number is moved by 1 to 2**12 times its usual deviation, evenly spread on a logarithmic scale."""
_PLANTS_PER_TARGET, _MOST_PLANTS = 120, 6000  # a target is a field, a channel and a direction
_SPACING = 25
"""One event in this many is changed, so that anomalies seldom mask each other or move the threshold."""
_MOST_ROUNDS = 20  # a round is one copy of the events


def plan(events: pl.DataFrame, numbers: list[str], categories: list[str], roles: Roles) -> list[pl.DataFrame]:
    """A table for each round, with each anomaly's `row` in `events`, `field`, `channel` and `direction`.

    A number also has its `original` and `planted` value, and `doublings`: log2 of the ratio between one size
    and the next. A category has the direction 0, and gets a value that no history has.
    """
    random = np.random.default_rng(0)
    channels = events[roles.channel] if roles.channel else pl.Series(dtype=pl.String).clear(events.height)
    targets = [(field, direction) for field in numbers for direction in (1, -1)]
    targets += [(field, 0) for field in categories]
    per_round = events.height // _SPACING
    wanted = min(_PLANTS_PER_TARGET * len(targets) * channels.n_unique(), _MOST_PLANTS)
    if not (wanted and per_round):
        return []
    rounds = min(math.ceil(wanted / per_round), _MOST_ROUNDS)
    spacing = max(events.height * rounds // wanted, _SPACING)
    slots = np.tile(np.arange(events.height // spacing), rounds)
    rows = slots * spacing + random.integers(spacing // 2, spacing, len(slots))
    round_of = np.repeat(np.arange(rounds), len(slots) // rounds)

    parts, shares = [], np.array_split(random.permutation(len(rows)), len(targets))
    for (field, direction), share in zip(targets, shares, strict=True):
        if not len(share):
            continue
        part = pl.DataFrame({"round": round_of[share], "row": rows[share], "channel": channels[rows[share]]})
        part = part.with_columns(field=pl.lit(field), direction=pl.lit(direction))
        if direction:
            sizes = 2 ** (DOUBLINGS * (np.arange(len(share)) + 0.5) / len(share))
            part = part.with_columns(doublings=DOUBLINGS * channels.n_unique() / len(share))
            part = _moved(part, events, field, direction * sizes, roles)
        parts.append(part)
    return pl.concat(parts, how="diagonal").partition_by("round")


def with_plants(events: pl.DataFrame, plants: pl.DataFrame) -> pl.DataFrame:
    for (field,), own in plants.sort("row").group_by("field"):
        values = own["planted"] if own["direction"][0] else "planted in row " + own["row"].cast(pl.String)
        events = events.with_columns(events[field].clone().scatter(own["row"], values))
    return events


def _moved(
    plants: pl.DataFrame, events: pl.DataFrame, field: str, sizes: Floats, roles: Roles
) -> pl.DataFrame:
    """planted = original + size * usual, where usual is the 80th percentile of |value - entity's median|."""
    value, channel = pl.col(field), roles.channel or pl.lit(0)
    deviation = (value - value.median().over([*roles.entity, channel])).abs()
    pooled = (value - value.median()).abs()
    known = events.select(
        original=value,
        deviation=deviation,
        pooled=pooled.over(channel) if roles.channel else pooled,
        channel=channel,
    )
    usual = pl.coalesce(
        estimate.over("channel").replace(0, None)
        for estimate in (
            pl.col("deviation").quantile(0.8),
            pl.col("pooled").mean(),  # for a field that mostly rests at one value
            pl.col("original").abs().mean() / 100,  # for a constant
        )
    )
    known = known.select("original", usual=usual.fill_null(1.0), lowest=pl.min("original").over("channel"))
    plants = plants.hstack(known[plants["row"]]).with_columns(
        planted=pl.col("original") + pl.col("usual") * pl.Series(sizes)
    )
    possible = (pl.col("planted") >= 0) | (pl.col("lowest") < 0)  # amounts and counts are never negative
    return plants.filter(possible).drop("usual", "lowest")
