"""`run` against `score`, bad records, and output that does not fit."""

import json

import polars as pl
import pytest

from stream_detector.service.metric_catalogue import CATALOGUE
from tests.support.payments import encoded, outrageous, payments


def test_run_flags_what_score_flags_partition_by_partition_and_the_metrics_agree(
    pipeline, kafka, start, tmp_path
):
    *earlier, last = payments(5000)
    sent = [*earlier, outrageous(last)]  # which leaves an incident open
    pl.DataFrame(sent, infer_schema_length=None).write_csv(tmp_path / "events.csv")
    replay = {"brokers": kafka.address, "topic": pipeline.topic, "key": "card", "partitions": 2}
    start("replay", tmp_path / "events.csv", **replay).succeeds()
    service, expected = pipeline.run(), {}
    for partition in range(2):
        events, scores = tmp_path / f"{partition}.jsonl", tmp_path / f"{partition}.parquet"
        events.write_bytes(
            b"\n".join(r.value for r in kafka.read(pipeline.topic) if r.partition == partition)
        )
        start("score", events, model=pipeline.model, output=scores).succeeds()
        flagged = pl.read_parquet(scores).with_row_index().filter("flagged")
        expected |= {(partition, offset): score for offset, score in flagged.select("index", "score").rows()}
    service.until(pipeline.is_committed)

    records, alerts = kafka.read(pipeline.alerts_topic), pipeline.alerts()
    assert len(alerts) == len(expected) > 20
    assert {(a["source"]["partition"], a["source"]["offset"]): a["score"] for a in alerts} == pytest.approx(
        expected, rel=1e-4
    )
    assert [record.key.decode() for record in records] == [alert["event"]["card"] for alert in alerts]
    service.reaches("lag_records", 0)
    assert service.metric("events_total") == service.metric("score_to_threshold_ratio_count") == 5000
    assert service.metric("score_to_threshold_ratio_bucket", le="1.0") == 5000 - len(alerts)
    for name in ("alerts_total", "alert_fields_total", "alert_delay_seconds_count"):
        assert service.metric(name) == len(alerts)
    for severity in ("info", "warning", "critical"):
        assert service.metric("alerts_total", severity=severity) == sum(
            a["severity"] == severity for a in alerts
        )

    service.until(lambda: service.samples("worst_incident_peak_ratio"))
    text = service.get("/metrics")[1]
    assert [metric.name for metric in CATALOGUE if f"\n{metric.name}" not in text] == []
    assert "card-" not in text + service.stderr
    assert service.metric("process_resident_memory_bytes") > 0
    assert service.get("/healthz") == (200, "ok\n")


def test_bad_records_are_dead_lettered_and_their_neighbours_keep_their_offsets(pipeline, kafka):
    bad = {
        "invalid_json": b'{"amount": 1',
        "not_utf8": b"\xff\xfe",
        "empty": b"",
        "not_object": b"[]",
        "trailing_data": b'{"amount": 1}\n{"amount": 2}',
        "too_deep": b'{"a":' * 5000 + b"1" + b"}" * 5000,
        "too_large": json.dumps({"note": "x" * 3_000_000}).encode(),
    }
    good = iter(encoded(map(outrageous, payments(len(bad) + 2))))
    values = [next(good)] + [value for record in [*bad.values(), None] for value in (record, next(good))]
    kafka.send(pipeline.create(max_message_bytes=5_000_000).topic, values, [b"key"] * len(values))
    kafka.send(pipeline.topic, [bytes(70 << 20)], compression_type="zstd")
    service = pipeline.run()
    service.until(pipeline.is_committed)

    letters = {int(dict(letter.headers)["offset"]): letter for letter in pipeline.dead_letters()}
    assert dict(letters.pop(len(values)).headers)["reason"] == b"too_large"
    assert letters.keys() == {values.index(value) for value in bad.values()}
    for reason, value in bad.items():
        letter = letters[values.index(value)]
        headers = {name: text.decode() for name, text in letter.headers}
        assert (headers["reason"], headers["topic"], headers["partition"]) == (reason, pipeline.topic, "0")
        assert letter.key == b"key" and value.startswith(letter.value)
        assert ("truncated" in headers) == (letter.value != value) == (reason == "too_large")
        assert service.metric("dead_letters_total", reason=reason) == 1 + (reason == "too_large")
    sources = {alert["source"]["offset"]: alert["event"] for alert in pipeline.alerts()}
    assert sources == {offset: json.loads(values[offset]) for offset in range(0, len(values), 2)}
    assert service.metric("tombstones_total") == 1
    service.reaches("lag_records", 0)


def test_an_alert_too_large_for_its_topic_goes_without_its_event(pipeline, kafka):
    kafka.topic(name=pipeline.alerts_topic, max_message_bytes=4000)
    events = [outrageous(event) for event in payments(40)]
    events[10]["note"], events[20]["card"] = "x" * 10_000, "y" * 10_000
    pipeline.create().send(events)
    pipeline.drain()
    alerts = {alert["source"]["offset"]: alert for alert in pipeline.alerts()}
    assert sorted(alerts) == list(range(40)) and pipeline.is_committed()
    assert [offset for offset, alert in alerts.items() if "event" not in alert] == [10, 20]


def test_a_new_group_starts_at_the_end_and_commits_that_before_it_is_ready(pipeline, kafka):
    events = [outrageous(event) for event in payments(30)]
    pipeline.create().send(events[:10])
    service = pipeline.run(start=None, session_timeout=2).ready()
    assert kafka.committed(pipeline.group) == {0: 10}
    assert service.logs("the group has no offsets here yet")[0]["start"] == "latest"
    service.kill()
    pipeline.send(events[10:])
    pipeline.drain(start="latest")
    pipeline.assert_undisturbed(offset=10)


def test_a_time_picks_the_start_of_a_group_and_the_range_that_score_reads(pipeline, kafka, start, tmp_path):
    with kafka.producer() as producer:
        pipeline.create(retention_ms=-1)
        for second, value in enumerate(encoded(payments(600))):
            producer.send(pipeline.topic, value, timestamp_ms=1000 * (1_700_000_040 + second))
    times = {"since": "2023-11-14T22:16", "until": "2023-11-14T23:20+01:00"}
    output = tmp_path / "scores.csv"
    score = start(
        "score",
        f"kafka:{pipeline.topic}",
        model=pipeline.model,
        brokers=kafka.address,
        output=output,
        **times,
    )
    pipeline.drain(start=times["since"])
    pipeline.assert_undisturbed(offset=120)
    score.succeeds()
    flagged = pl.read_csv(output)["flagged"]
    assert len(flagged) == 240
    offsets = [alert["source"]["offset"] - 120 for alert in pipeline.alerts()]
    assert flagged.arg_true().to_list() == [offset for offset in offsets if offset < 240]
