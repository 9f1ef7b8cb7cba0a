"""One test's topics and group, and what an undisturbed detector makes of its events."""

import json
from itertools import groupby

import numpy as np
import pytest

from stream_detector import Detector, load
from stream_detector.detection.stream import Stream
from stream_detector.events.decoding.decoder import Decoder
from stream_detector.events.decoding.raw_records import Records
from stream_detector.packed import Packed
from tests.support.kafka import unique
from tests.support.payments import encoded


class Pipeline:
    def __init__(self, kafka, start, model):
        self.kafka, self.start, self.model = kafka, start, model
        self.group = unique("test")
        self.topic, self.alerts_topic, self.dead_letter_topic, self.checkpoint_topic = (
            f"{self.group}-{name}" for name in ("events", "alerts", "dead-letters", "checkpoints")
        )

    def create(self, partitions=1, **config):
        self.kafka.topic(partitions, self.topic, **config)
        return self

    def send(self, events, key="card", **options):
        keys = [str(event[key]).encode() for event in events] if key else None
        return self.kafka.send(self.topic, encoded(events), keys, **options)

    def run(self, **options):
        defaults = {
            "model": self.model,
            "brokers": self.kafka.address,
            "topic": self.topic,
            "alerts_topic": self.alerts_topic,
            "dead_letter_topic": self.dead_letter_topic,
            "group": self.group,
            "start": "earliest",
            "metrics_port": 0,
            "session_timeout": 6,
        }
        return self.start("run", **defaults | options)

    def drain(self, **options):
        return self.run(until_caught_up=True, **options).succeeds()

    def is_committed(self):
        return self.kafka.committed(self.group) == self.kafka.ends(self.topic)

    def alerts(self):
        """As published, duplicates included."""
        return [json.loads(record.value) for record in self.kafka.read(self.alerts_topic)]

    def dead_letters(self):
        return self.kafka.read(self.dead_letter_topic)

    def pointer(self, partition=0):
        return json.loads(self.kafka.commits(self.group)[partition].metadata)

    def live_checkpoints(self):
        latest = {record.key: record.value for record in self.kafka.read(self.checkpoint_topic)}
        return {key.split(b"/")[-2].decode() for key, value in latest.items() if value is not None}

    def undisturbed(self, offset=None, switch=None, origin=None):
        """The alerts of one detector that reads each partition in one go. `switch` is (offset, model)."""
        description = self.kafka.describe(self.topic)
        origin = str(description["topic_id"]) if origin is None else origin
        stream = Stream(self.group, self.topic, origin, len(description["partitions"]))
        detector, alerts = Detector(load(self.model), stream=stream), []
        records = [record for record in self.kafka.read(self.topic, offset) if record.value is not None]
        for later, run in groupby(records, lambda record: bool(switch) and record.offset >= switch[0]):
            if later:
                detector.switch(switch[1])
            values, keys, *numbers = zip(
                *(
                    (record.value, record.key, record.timestamp, record.partition, record.offset)
                    for record in run
                ),
                strict=True,
            )
            batch = Records(Packed.of(values), Packed.of(keys), *map(np.array, numbers))
            alerts += detector.detect(Decoder(detector.schema).decode(batch)).alerts()
        return [json.loads(alert.model_dump_json()) for alert in alerts]

    def assert_undisturbed(self, duplicates=False, **options):
        assert_same(self.alerts(), self.undisturbed(**options), duplicates)


def assert_same(published, expected, duplicates=False):
    """Every copy of an alert must agree with the expected one."""
    wanted = {alert["id"]: alert for alert in expected}
    assert wanted and {alert["id"] for alert in published} == wanted.keys()
    assert duplicates or len(published) == len(wanted)
    for alert in published:
        other = wanted[alert["id"]]
        for name in ("score", "threshold"):
            assert alert[name] == pytest.approx(other[name], rel=1e-4)
        for name in ("incident", "source", "entity", "event", "model"):
            assert alert[name] == other[name]
