"""`alerts` and `replay`."""

import json
import os
import pty
import subprocess

from tests.support.payments import encoded, payments
from tests.support.processes import COMMAND, ROOT


def alert(number, incident, count=1, entity="pump-1", text="flow 9, expected 2"):
    return {
        "id": str(number),
        "kind": "anomaly",
        "group": "",
        "event_id": f"e{number}",
        "entity": entity,
        "time": "2027-01-02T03:04:05Z",
        "source": {"topic": "events", "partition": 0, "offset": number},
        "score": 9.1,
        "threshold": 4.2,
        "severity": "critical",
        "model": "m",
        "incident": {"id": incident, "count": count},
        "reasons": [{"field": "flow", "observed": 9, "expected": 2, "share": 1, "text": text}],
    }


def test_alerts_are_grouped_by_incident_and_shown_once(kafka, start):
    topic = kafka.topic()
    alerts = [alert(1, "a"), alert(2, "b", entity="pump-2"), alert(3, "a", 2), alert(3, "a", 2)]
    kafka.send(topic, [*encoded(alerts), b"junk"], linger_ms=1000)
    shown = start("alerts", brokers=kafka.address, alerts_topic=topic, until_caught_up=True).succeeds()
    rest = "critical  2027-01-02 03:04:05  flow 9, expected 2  (event e%d, score 9.1, threshold 4.2)"
    assert shown.stdout.splitlines() == [
        "pump-1  incident a",
        f"   1  {rest % 1}",
        f"   2  {rest % 3}",
        "pump-2  incident b",
        f"   1  {rest % 2}",
    ]
    assert "not an alert" in shown.stderr


def test_a_users_text_cannot_act_on_the_terminal():
    hostile = "\x1b[2J\x9b1m[bold red]\r\n\u202e\x07"
    line = json.dumps(alert(1, hostile, entity=hostile, text=hostile), ensure_ascii=False).encode()
    for options in ([], ["--json"]):
        screen, terminal = pty.openpty()
        environment = os.environ | {"NO_COLOR": ""}
        command = [*COMMAND, "alerts", "--input", "-", *options]
        subprocess.run(
            command, input=line, stdout=terminal, check=True, cwd=ROOT, env=environment, timeout=120
        )
        os.close(terminal)
        shown = os.read(screen, 10_000).decode()
        os.close(screen)
        assert "[bold red]" in shown and shown.count("\n") == (1 if options else 2)
        assert not [text for text in ("\x1b[2J", "\x9b", "\u202e", "\x07") if text in shown]


def test_replay_keys_by_several_fields_and_keeps_its_pace(kafka, start):
    topic, events = kafka.topic(), payments(50)
    replay = start("replay", "-", brokers=kafka.address, topic=topic, key=["card", "country"], rate=50)
    replay.write(b"\n".join(encoded(events)))
    replay.succeeds()
    records = kafka.read(topic)
    assert [json.loads(record.value) for record in records] == events
    assert [record.key.decode() for record in records] == [f"{e['card']}|{e['country']}" for e in events]
    assert records[-1].timestamp - records[0].timestamp > 500
