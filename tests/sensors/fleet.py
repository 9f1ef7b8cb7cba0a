"""A simulated fleet of pumps, and faults to plant in it."""

import numpy as np
import polars as pl

from stream_detector.simulation.events import simulate
from stream_detector.simulation.pumps import CHANNELS

PUMPS = 20
ROLES = {"kind": "sensors", "entity": "device", "time": "time"}


def pumps(events, seed, entities=PUMPS):
    return simulate("sensors", events, seed=seed, entities=entities).select("time", "device", *CHANNELS)


def rows_of(pump, readings):
    return np.asarray(readings) * PUMPS + pump


def noise_of(field):
    return CHANNELS[field][-1]


def replaced(events, field, rows, values):
    return events.with_columns(events[field].clone().scatter(rows, values))


def raised(events, field, rows, noises):
    return replaced(events, field, rows, events[field].to_numpy()[rows] + noises * noise_of(field))


def one_reading_each(events):
    """The {device, metric, value} shape. Only the even pumps have a vibration sensor."""
    long = events.with_row_index().unpivot(index=["index", "time", "device"], variable_name="metric")
    fitted = (pl.col("metric") != "vibration") | (pl.col("index") % 2 == 0)
    return long.filter(fitted).sort("index", maintain_order=True)


def alerts_by_row(verdicts):
    return {alert.source.offset: alert for alert in verdicts.alerts()}
