"""How to train for `--kind transactions`."""

from stream_detector.features.transactions.context import Transactions
from trainer.history import History
from trainer.recipe import Recipe, latest_rows


def recipe(history: History) -> Recipe:
    return Recipe(Transactions(numbers=history.numbers), latest_rows(history.rows, 0.25))
