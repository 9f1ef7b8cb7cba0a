"""A backtest as the person on call would see it: in pages and faults, rather than in events.

A page is an alert that opens an incident. A fault is a run of one entity's labelled events, in which no gap
is longer than `MARGIN` events. Labels are seldom exact, so an event within `MARGIN` events of a fault is near
it. A fault is caught if a page is near it, and a page that is near no fault is false.
"""

from typing import NamedTuple

import numpy as np
import polars as pl
from pydantic import BaseModel

from stream_detector.arrays import Flags, Floats, Integers
from stream_detector.detection.verdicts import Verdicts
from stream_detector.features.hashing import anonymous, hash_entities, hash_text
from trainer.fitting.sampling import events_per_day

MARGIN = 12


class Paging(BaseModel):
    pages: int
    faults: int
    faults_caught: int
    false_pages: int
    false_pages_per_day: float | None
    median_delay_events: float | None
    median_delay_seconds: float | None
    """From a caught fault's first event to the first alert near it. An early alert has no delay."""


class Faults(NamedTuple):
    """Row numbers, with an item for each fault. Every range includes both its ends."""

    first: Integers
    last: Integers
    first_near: Integers
    last_near: Integers

    def near(self, rows: int) -> Flags:
        """For each of that many rows, whether it is near a fault."""
        near = np.zeros(rows, np.bool_)
        for first, last in zip(self.first_near, self.last_near, strict=True):
            near[first : last + 1] = True
        return near


def pages_of(verdicts: Verdicts) -> Flags:
    """For each event, whether its alert opened an incident."""
    pages = np.zeros_like(verdicts.flagged)
    pages[verdicts.flagged] = [flag.incident.count == 1 for flag in verdicts.flags]
    return pages


def scored_events(verdicts: Verdicts, labels: pl.Series) -> pl.DataFrame:
    """A row for each event of a batch that got a score. `labels` covers the whole batch."""
    roles, columns = verdicts.roles, verdicts.events.columns
    entities = hash_entities(columns, roles.entity)
    return pl.DataFrame(
        {
            "score": verdicts.scores,
            "flagged": verdicts.flagged,
            "page": pages_of(verdicts),
            "label": labels.fill_null(False),
            "partition": verdicts.events.partitions,
            "entity": entities,
            "anonymous": anonymous(entities, roles.entity),
            "channel": hash_text(columns[roles.channel]) if roles.channel else 0,
            "time": columns[roles.time] if roles.time else None,
        }
    ).filter(verdicts.scored)


def measure_paging(scored: pl.DataFrame) -> Paging:
    """`scored` holds `scored_events`, in order.

    Events are grouped as incidents are. Where the model has no entity, a partition is one. Where it has, an
    event that names none stands alone.
    """
    alone = pl.when("anonymous").then(pl.int_range(pl.len()))
    entity = pl.struct("partition", "entity", alone.alias("alone")).rank("dense")
    events = scored.with_columns(entity=entity).sort("entity", maintain_order=True)
    labels, flagged, pages, entities, channels = (
        events[name].to_numpy() for name in ("label", "flagged", "page", "entity", "channel")
    )
    faults = find_faults(labels, entities, channels)
    caught, false_pages = caught_faults(faults, pages), count_false_pages(faults, pages)

    starts = faults.first[caught]
    first_alerts = np.maximum(_next_true(flagged, faults.first_near[caught]), starts)
    seconds = events["time"].cast(pl.Float64).to_numpy() / 1e6
    per_day = events_per_day(events["time"], events.height)
    return Paging(
        pages=pages.sum(),
        faults=len(caught),
        faults_caught=caught.sum(),
        false_pages=false_pages,
        false_pages_per_day=per_day and false_pages / events.height * per_day,
        median_delay_events=_median(first_alerts - starts),
        median_delay_seconds=_median(np.maximum(seconds[first_alerts] - seconds[starts], 0)),
    )


def find_faults(labels: Flags, entities: Integers | int = 0, channels: Integers | int = 0) -> Faults:
    """Each entity's rows must be consecutive.

    The margin is counted in readings of the labelled row's own channel, so that other channels' readings in
    between do not split a fault. Channels that are at fault together make one fault.
    """
    rows = pl.DataFrame({"label": labels, "entity": entities, "channel": channels}).with_row_index("row")
    row, series = pl.col("row").cast(pl.Int64), ("entity", "channel")
    before = row.shift(MARGIN).fill_null(row.first()).over(series)
    after = row.shift(-MARGIN).fill_null(row.last()).over(series)
    labelled = rows.with_columns(
        first_near=pl.min_horizontal(before, row - MARGIN).clip(lower_bound=row.first().over("entity")),
        last_near=pl.max_horizontal(after, row + MARGIN).clip(upper_bound=row.last().over("entity")),
    ).filter("label")
    starts_a_fault = row > pl.col("last_near").cum_max().shift(fill_value=-1)
    faults = labelled.group_by(fault=starts_a_fault.cum_sum(), maintain_order=True).agg(
        pl.min("first_near"), pl.max("last_near"), first=row.first(), last=row.last()
    )
    return Faults._make(faults[name].to_numpy() for name in Faults._fields)


def caught_faults(faults: Faults, pages: Flags) -> Flags:
    return _next_true(pages, faults.first_near) <= faults.last_near


def count_false_pages(faults: Faults, pages: Flags) -> int:
    return int(pages[~faults.near(len(pages))].sum())


def _next_true(flags: Flags, starts: Integers) -> Integers:
    """For each start, the first true row from there on, or the number of rows if there is none."""
    rows = np.append(np.flatnonzero(flags), len(flags))
    return rows[rows.searchsorted(starts)]


def _median(values: Floats | Integers) -> float | None:
    known = values[~np.isnan(values)]
    return float(np.median(known)) if len(known) else None
