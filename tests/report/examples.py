import numpy as np
import polars as pl


def two_crowds(rows, seed=0):
    """Six numbers. Two thirds of the events lie around 10, and those of the `far` crowd around 20."""
    random = np.random.default_rng(seed)
    far = random.random(rows) < 1 / 3
    numbers = 10 + 10 * far[:, None] + random.normal(size=(rows, 1)) + random.normal(0, 0.3, (rows, 6))
    return pl.from_numpy(numbers, list("abcdef"), orient="row").with_columns(
        crowd=np.where(far, "far", "near")
    )


def with_values(events, field, values):
    """`values` maps rows to what the field holds there. Text turns the whole column into text."""
    column = events[field].clone()
    column = column.cast(pl.String) if any(isinstance(value, str) for value in values.values()) else column
    return events.with_columns(column.scatter(list(values), list(values.values())))
