"""What the loop and its users may expect of every feed: Kafka, a pipe and a file."""

import json
import os
import signal
import time
from contextlib import ExitStack

import polars as pl
import pytest

from stream_detector import Detector, load
from stream_detector.errors import UserError
from stream_detector.events.source import open_source
from stream_detector.service import logs
from stream_detector.service.kafka_feed.clients import Clients
from stream_detector.service.kafka_feed.feed import KafkaFeed
from stream_detector.service.line_feeds import FileFeed, PipeFeed
from stream_detector.service.loop import serve
from stream_detector.service.metrics import Metrics
from stream_detector.service.model_watcher import ModelWatcher
from stream_detector.service.reporting import Reporter
from stream_detector.service.status import Status
from stream_detector.service.stopping import Stop
from stream_detector.settings.commands import Run
from tests.support.payments import encoded, outrageous, payments
from tests.support.processes import eventually

EVENTS = payments(1500)
ODD = [outrageous(event) for event in EVENTS[:10]]


class Harness:
    """Builds a feed in this process, and reads back what it published."""

    def __init__(self, request, stack):
        self.fixture, self.stack = request.getfixturevalue, stack
        self.folder, self.metrics = self.fixture("tmp_path"), Metrics()
        self.link = self.folder / "model"
        self.link.symlink_to(self.fixture("payments_model"))
        self.fixture("monkeypatch").setattr(signal, "signal", lambda *_: None)  # pytest keeps its Ctrl-C
        self.status = Status(self.metrics, Stop(), waits_for_ever=False)
        self.reporter = Reporter(self.metrics, name_entities=False)

    def watch(self, **options):
        self.settings = Run(model=self.link, **options)
        return ModelWatcher(self.link, self.settings, self.metrics)

    def run(self, values):
        """Serve these records to their end."""
        feed = self.finite(values)
        serve(feed, self.reporter, self.status)
        return feed

    def metric(self, name):
        samples = [sample for family in self.metrics.collect() for sample in family.samples]
        return sum(sample.value for sample in samples if sample.name == f"stream_detector_{name}")


class OverKafka(Harness):
    def __init__(self, request, stack):
        super().__init__(request, stack)
        self.pipeline = self.fixture("pipeline").create()
        self.alerts = self.pipeline.alerts

    def finite(self, values):
        self.send(values)
        return self.live(until_caught_up=True)

    def live(self, **options):
        names = "topic", "alerts_topic", "dead_letter_topic", "group"
        options |= {name: getattr(self.pipeline, name) for name in names}
        models = self.watch(brokers=self.pipeline.kafka.address, start="earliest", **options)
        clients = Clients(self.settings, self.status.on_wait, self.stack)
        feed = KafkaFeed(clients, self.settings, models, self.metrics, self.status)
        self.stack.callback(feed._lag.report, {}, {})  # or its thread would go on asking for the ends
        return feed

    def send(self, values):
        self.pipeline.kafka.send(self.pipeline.topic, values)

    def rejected(self):
        headers = [dict(letter.headers) for letter in self.pipeline.dead_letters()]
        return [(int(each["offset"]), each["reason"].decode()) for each in headers]


class OverFile(Harness):
    def __init__(self, request, stack):
        super().__init__(request, stack)
        self.capsys, self.logged = self.fixture("capsys"), []
        self.fixture("monkeypatch").setattr(
            logs, "warning", lambda *entry, **facts: self.logged.append((*entry, facts))
        )

    def finite(self, values):
        (path := self.folder / "events.jsonl").write_bytes(b"\n".join(values))
        return self.reading(path)

    def reading(self, path):
        models = self.watch(input=str(path))
        return FileFeed(open_source(path, self.settings), models, "group")

    def alerts(self):
        printed = self.capsys.readouterr().out
        assert printed.isascii()
        return [json.loads(line) for line in printed.splitlines()]

    def rejected(self):
        entries = [facts for message, facts in self.logged if message == "rejected"]
        return [(entry["offset"], entry["reason"]) for entry in entries]


class OverPipe(OverFile):
    def reading(self, path):
        return PipeFeed(self.stack.enter_context(path.open("rb")).fileno(), self.watch(input="-"), "group")

    def live(self):
        reading, self._writing = os.pipe()
        for descriptor in (reading, self._writing):
            self.stack.callback(os.close, descriptor)
        return PipeFeed(reading, self.watch(input="-"), "group")

    def send(self, values):
        os.write(self._writing, b"".join(value + b"\n" for value in values))


@pytest.fixture(params=[OverKafka, OverPipe, OverFile])
def harness(request):
    with ExitStack() as stack:
        yield request.param(request, stack)


live_feeds = pytest.mark.parametrize("harness", [OverKafka, OverPipe], indirect=True)


def flagged_scores(model, events):
    table = Detector(load(model)).score(events).table().with_row_index().filter("flagged")
    return dict(table.select("index", "score").rows())


def scores_by_offset(alerts):
    return {alert["source"]["offset"]: alert["score"] for alert in alerts}


def test_the_alerts_are_the_detectors_and_the_metrics_and_incidents_agree(harness, payments_model):
    events = [*EVENTS, ODD[0] | {"country": "\x9b31m"}]
    feed, expected = harness.run(encoded(events)), flagged_scores(payments_model, events)
    alerts = harness.alerts()
    assert scores_by_offset(alerts) == pytest.approx(expected, rel=1e-4)
    assert len({alert["id"] for alert in alerts}) == len(alerts) == harness.metric("alerts_total") > 10
    assert alerts[-1]["event"] == events[-1] and harness.metric("events_total") == len(events)
    open_incidents = {incident.id for incident in feed.health().incidents}
    assert alerts[-1]["incident"]["id"] in open_incidents <= {alert["incident"]["id"] for alert in alerts}


def test_bad_records_are_reported_and_their_neighbours_keep_their_offsets(harness):
    first, second, third, fourth = encoded(ODD[:4])
    harness.run([first, b'{"amount": 1', second, b"[]", third, fourth, b"not json"])
    assert harness.rejected() == [(1, "invalid_json"), (3, "not_object"), (6, "invalid_json")]
    assert list(scores_by_offset(harness.alerts())) == [0, 2, 4, 5]
    assert harness.metric("dead_letters_total") == 3


def test_events_with_other_fields_are_refused_with_both_sets_of_names(harness):
    logins = [{"id": event["id"], "time": event["time"], "card": "c", "login": {"ok": 1}} for event in ODD]
    with pytest.raises(UserError, match="none of the model's fields") as refusal:
        harness.run(encoded(logins))
    assert "'amount'" in str(refusal.value) and "'login.ok'" in str(refusal.value)
    assert not harness.alerts() and not harness.rejected()


@pytest.mark.parametrize("harness", [OverFile], indirect=True)
def test_a_csv_file_gives_what_json_lines_do(harness, payments_model):
    pl.DataFrame(EVENTS, infer_schema_length=None).write_csv(path := harness.folder / "events.csv")
    serve(harness.reading(path), harness.reporter, harness.status)
    assert scores_by_offset(harness.alerts()) == pytest.approx(
        flagged_scores(payments_model, EVENTS), rel=1e-4
    )


def score_next_batch(feed):
    verdicts = feed.detector.detect(eventually(feed.read, pause=0))
    feed.publish(verdicts.alerts())
    feed.complete(verdicts)


@live_feeds
def test_an_idle_feed_does_not_block_and_an_event_is_scored_as_it_arrives(harness):
    feed = harness.live()
    assert [feed.read(), feed.read()] == [None, None] and feed.serving
    sent = time.time()
    harness.send(encoded(ODD[:1]))
    score_next_batch(feed)
    assert [alert["event"] for alert in eventually(harness.alerts)] == ODD[:1]
    eventually(lambda: feed.read() is None and feed.caught_up().get(0, 0) > sent, pause=0)
    assert not feed.finished


@live_feeds
def test_a_swapped_link_switches_the_model_between_two_batches(harness, payments_model, newer):
    feed = harness.live()
    harness.send(encoded(ODD[:1]))
    score_next_batch(feed)
    (harness.folder / "next").symlink_to(newer)
    (harness.folder / "next").replace(harness.link)
    feed.reload()
    harness.send(encoded(ODD[1:2]))
    score_next_batch(feed)
    feed.finish(between_batches=True)
    assert [alert["model"] for alert in harness.alerts()] == [load(payments_model).id, load(newer).id]
    assert (harness.metric("model_reloads_total"), harness.metric("model_reload_failures_total")) == (1, 0)
