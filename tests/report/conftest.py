import pytest

import trainer
from tests.report.examples import two_crowds


@pytest.fixture(scope="session")
def train(tmp_path_factory):
    def train(history, **settings):
        folder = tmp_path_factory.mktemp("model")
        trainer.train(history, folder, **settings)
        return folder

    return train


@pytest.fixture(scope="session")
def crowds_model(train):
    return train(two_crowds(1500), ignore="crowd", layers=[8, 2], alert_rate=0.01)
