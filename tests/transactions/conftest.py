import pytest

import trainer
from tests.transactions import town


@pytest.fixture(scope="session")
def history():
    return town.payments(0, town.DAYS, seed=0)


@pytest.fixture(scope="session")
def model(history, tmp_path_factory):
    return trainer.train(history, tmp_path_factory.mktemp("habits"), **town.ROLES).model
