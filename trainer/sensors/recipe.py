"""How to train for `--kind sensors`."""

from stream_detector.features.sensors.context import Sensors
from trainer.history import History
from trainer.recipe import Recipe, latest_rows


def recipe(history: History) -> Recipe:
    return Recipe(Sensors(numbers=history.numbers), latest_rows(history.rows, 0.25))
