import pytest

from tests.sensors.fleet import ROLES, pumps
from tests.support.records import model_of


@pytest.fixture(scope="session")
def fleet_model():
    return model_of(pumps(40_000, seed=0), **ROLES)


@pytest.fixture(scope="session")
def live():
    """300 normal readings of each pump."""
    return pumps(6000, seed=2)
