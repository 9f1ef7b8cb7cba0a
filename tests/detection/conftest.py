import numpy as np
import polars as pl
import pytest

from tests.support.records import gaussian, model_of


@pytest.fixture(scope="session")
def model():
    return model_of(gaussian(50_000, seed=0))


def orders(rows, seed):
    random = np.random.default_rng(seed)
    size = random.choice(["small", "large"], rows, p=[0.7, 0.3])
    price = np.where(size == "small", 20, 200) + random.normal(0, 3, rows)
    one_off = random.random(rows) < 0.05
    merchant = np.where(one_off, random.integers(1000, 10**9, rows), random.integers(0, 300, rows))
    return pl.DataFrame(
        {
            "order": [f"o-{seed}-{row}" for row in range(rows)],
            "shop": random.choice(["north", "south", "east"], rows),
            "size": size,
            "price": price,
            "tax": price * 0.2 + random.normal(0, 0.3, rows),
            "tip": pl.Series(
                np.where(random.random(rows) < 0.3, np.nan, random.normal(5, 1, rows)), nan_to_null=True
            ),
            "version": np.full(rows, 2),
            "gift": random.random(rows) < 0.2,
            "country": random.choice(["FR", "DE", "ES"], rows, p=[0.8, 0.15, 0.05]),
            "merchant": [f"m-{number}" for number in merchant],
        }
    )


@pytest.fixture(scope="session", name="orders")
def orders_fixture():
    return orders


@pytest.fixture(scope="session")
def orders_model():
    return model_of(orders(20_000, seed=0), id="order", entity="shop")


@pytest.fixture
def order():
    ordinary = {"order": "o-1", "shop": "north", "size": "small", "price": 20.0, "tax": 4.0, "tip": 5.0}
    return ordinary | {"version": 2, "gift": False, "country": "FR", "merchant": "m-7"}
