"""The ids of `run --input`, which has no topic to tell one input from another."""

import json

from tests.support.payments import encoded, outrageous, payments


def test_two_inputs_share_no_id_and_a_rerun_repeats_them_all(start, payments_model, tmp_path):
    usual = payments(40)
    odd = [outrageous(usual[-1]), outrageous(usual[-1]) | {"id": "again"}]
    inputs = {
        "first": [*usual, *odd],
        "same beginning": [*usual, *(event | {"amount": 2e7} for event in odd)],
        "same end": [*payments(40, seed=6), *odd],
    }

    def last_alerts(process):
        return [json.loads(line) for line in process.succeeds().stdout.splitlines()[-2:]]

    alerts = {}
    for name, events in inputs.items():
        (tmp_path / name).write_bytes(b"\n".join(encoded(events)))
        alerts[name] = last_alerts(start("run", model=payments_model, input=tmp_path / name, metrics_port=0))
        assert [alert["source"]["offset"] for alert in alerts[name]] == [40, 41]
    assert len({alert["id"] for pair in alerts.values() for alert in pair}) == 6
    assert len({alert["incident"]["id"] for pair in alerts.values() for alert in pair}) == 3

    rerun = start("run", model=payments_model, input="-", metrics_port=0)
    rerun.write((tmp_path / "first").read_bytes() + b"\n")
    (open_incident, *_) = rerun.until(lambda: rerun.samples("worst_incident_peak_ratio"))
    assert open_incident.labels["incident"] == alerts["first"][0]["incident"]["id"]
    assert [alert["id"] for alert in last_alerts(rerun)] == [alert["id"] for alert in alerts["first"]]
