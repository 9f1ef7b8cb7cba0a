"""Anomalies of known sizes, written into normal events in the user's own units."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from stream_detector.arrays import Floats
from stream_detector.settings.training import Roles

DOUBLINGS = 12
"""A number is moved by 1 to 2**12 times its usual deviation, evenly spread on a logarithmic scale."""
_PLANTS_A_TARGET, _MOST_PLANTS = 120, 6000
_SPACING = 25
"""One event in this many is changed, so that plants seldom mask each other or move the threshold."""
_MOST_ROUNDS = 20
_USUAL_QUANTILE = 0.8


def plan(events: pl.DataFrame, numbers: list[str], categories: list[str], roles: Roles) -> list[pl.DataFrame]:
    """Rounds of plants, a row each: its `row` in `events`, its `field`, `channel` and `direction`.

    A number has its `original` and `planted` value, and `doublings`, its step on the scale of sizes. A
    category has the direction 0, and gets a value that no history has.
    """
    random = np.random.default_rng(0)
    channels = (
        events[roles.channel]
        if roles.channel
        else pl.repeat(None, events.height, dtype=pl.String, eager=True)
    )
    targets = [(field, direction) for field in numbers for direction in (1, -1)]
    targets += [(field, 0) for field in categories]
    slots = np.arange(events.height // _SPACING)
    wanted = min(_PLANTS_A_TARGET * len(targets) * channels.n_unique(), _MOST_PLANTS)
    if not (wanted and len(slots)):
        return []
    rounds = min(-(-wanted // len(slots)), _MOST_ROUNDS)
    spacing = max(events.height * rounds // wanted, _SPACING)
    slots = np.tile(np.arange(events.height // spacing), rounds)
    rows = slots * spacing + random.integers(spacing // 2, spacing, len(slots))
    round_of = np.repeat(np.arange(rounds), len(slots) // rounds)

    parts = []
    for (field, direction), share in zip(
        targets, np.array_split(random.permutation(len(rows)), len(targets)), strict=True
    ):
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


def planted(events: pl.DataFrame, plants: pl.DataFrame) -> pl.DataFrame:
    def columns() -> Iterator[pl.Series]:
        for (field,), own in plants.sort("row").group_by("field"):
            is_number = own["direction"][0] != 0
            values = own["planted"] if is_number else "planted in row " + own["row"].cast(pl.String)
            yield events[field].clone().scatter(own["row"], values)

    return events.with_columns(columns())


def _moved(
    plants: pl.DataFrame, events: pl.DataFrame, field: str, sizes: Floats, roles: Roles
) -> pl.DataFrame:
    """The usual deviation is from the entity's own median, as entities may lie far apart."""
    value, everything = pl.col(field), pl.lit(0)
    channel = roles.channel or everything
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
            pl.col("deviation").quantile(_USUAL_QUANTILE),
            pl.col("pooled").mean(),  # for a field that mostly rests at one value
            pl.col("original").abs().mean() / 100,  # for a constant
        )
    )
    known = known.select("original", usual=usual.fill_null(1.0), lowest=pl.min("original").over("channel"))
    plants = plants.hstack(known[plants["row"]]).with_columns(
        planted=pl.col("original") + pl.col("usual") * pl.Series(sizes)
    )
    possible = (pl.col("planted") >= 0) | (pl.col("lowest") < 0)  # an amount or a count stays one
    return plants.filter(possible).drop("usual", "lowest")
