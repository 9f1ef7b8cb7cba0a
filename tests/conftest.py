import os

import pytest

from tests.support.kafka import Kafka, local_broker
from tests.support.processes import Processes


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    """A real broker, shared by the tests of one worker. Give topics and groups names of their own."""
    if address := os.environ.get("KAFKA_BOOTSTRAP_SERVERS"):
        with Kafka(address) as shared:
            yield shared
    else:
        with local_broker(tmp_path_factory.mktemp("kafka")) as broker, Kafka(broker.address) as own:
            yield own


@pytest.fixture
def start(request, tmp_path):
    """`start("run", ..., flag=value)` starts the real command, and the test's end kills it."""
    with Processes(tmp_path) as processes:
        yield processes.start
    request.node.add_report_section("teardown", "processes", processes.logs())  # shown on a failure


@pytest.fixture(scope="session")
def payments_model(tmp_path_factory):
    from tests.support.payments import train_on_payments

    return train_on_payments(tmp_path_factory.mktemp("payments") / "model")


@pytest.fixture
def pipeline(kafka, start, payments_model):
    from tests.support.pipeline import Pipeline

    return Pipeline(kafka, start, payments_model)
