"""Creating topics on brokers that refuse some settings."""

from contextlib import closing

import pytest

from stream_detector.errors import UserError
from stream_detector.transport.topics import Topics
from tests.support.kafka import unique
from tests.support.processes import eventually


@pytest.fixture
def topics(kafka):
    with closing(Topics(kafka.cluster())) as topics:
        yield topics


def test_an_optional_setting_that_the_broker_refuses_is_done_without(topics):
    name, kept = unique("topic"), {"cleanup.policy": "compact", "segment.bytes": str(128 << 20)}
    assert topics.ensure(name, 2, kept | {"segment.ms": "0"}).partitions == 2
    assert kept.items() <= eventually(lambda: topics.config(name)).items()


def test_any_other_refusal_gives_the_brokers_reason_and_asks_only_for_what_is_needed(topics):
    name = unique("topic")
    with pytest.raises(UserError, match=r"Invalid value -7 for .*; have it created with retention.ms=-7$"):
        topics.ensure(name, 1, {"retention.ms": "-7", "segment.ms": "3600000"})
    assert topics.find(name) is None
