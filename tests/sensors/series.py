"""Single series with a time, and what a model makes of them."""

import numpy as np
import polars as pl

from tests.support.records import model_of

MONDAY = 1_767_571_200
DAY = 144
"""In readings, at the usual ten minutes apart."""


def noise(rows, seed=0):
    return np.random.default_rng(seed).normal(size=rows)


def timed(seconds=600, start=MONDAY, **channels):
    rows = len(next(iter(channels.values())))
    return pl.DataFrame({"time": start + seconds * np.arange(rows), **channels}, nan_to_null=True)


def trained(history, **settings):
    return model_of(history, kind="sensors", time="time", **settings)


def changed(events, field, rows, by=0, to=None):
    values = events[field].to_numpy().astype(float)
    values[rows] = values[rows] + by if to is None else to
    return events.with_columns(pl.Series(field, values, nan_to_null=True))


def flagged_rows(verdicts):
    return np.flatnonzero(verdicts.flagged).tolist()


def pages(verdicts):
    """The rows whose alert opens an incident."""
    return [alert.source.offset for alert in verdicts.alerts() if alert.incident.count == 1]
