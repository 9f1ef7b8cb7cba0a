import pytest

from tests.support.payments import train_on_payments


@pytest.fixture(scope="session")
def newer(payments_model, tmp_path_factory):
    """Another folder, trained after `payments_model`, which makes its version the later one."""
    return train_on_payments(tmp_path_factory.mktemp("newer") / "model", seed=1)
