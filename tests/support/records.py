"""Synthetic records, and models of them."""

import tempfile

import numpy as np
import polars as pl

import trainer
from stream_detector import DetectionSettings, Detector

FIELDS = ["a", "b", "c", "d", "e"]


def gaussian(rows, seed, noise=1.0):
    """`a` and `b` move together, and the others are independent."""
    random = np.random.default_rng(seed)
    values = random.normal(size=(rows, len(FIELDS))) * np.reshape(noise, (-1, 1))
    values[:, 1] = values[:, 0] + 0.2 * values[:, 1]
    return pl.DataFrame(values * [1, 1, 10, 0.1, 3] + [0, 0, 100, 1, -5], schema=FIELDS)


def shifted(table, field, by):
    return table.with_columns(pl.col(field) + pl.Series(np.broadcast_to(by, table.height)))


def summary_of(history, **settings):
    with tempfile.TemporaryDirectory() as folder:
        return trainer.train(history, folder, **settings)


def model_of(history, **settings):
    return summary_of(history, **settings).model


def judged(model, events, **settings):
    return Detector(model, DetectionSettings(**settings)).score(events)
