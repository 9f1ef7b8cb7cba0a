"""Simulated card payments, and a model of them whose scores depend on earlier events."""

import json

from stream_detector.simulation.events import simulate

ROLES = {"kind": "transactions", "id": "id", "entity": ["card"], "time": "time", "label": "is_anomaly"}


def train_on_payments(folder, seed=0, **settings):
    from trainer import train

    history = simulate("transactions", 6000, anomalies=0, entities=60)
    train(history, folder, **ROLES | {"alert_rate": 0.02, "seed": seed} | settings)
    return folder


def payments(count, seed=5):
    frame = simulate("transactions", count, anomalies=0.02, seed=seed, entities=60)
    return [json.loads(line) for line in frame.write_ndjson().splitlines()]


def encoded(events):
    return [json.dumps(event).encode() for event in events]


def outrageous(event):
    return event | {"amount": 1e7, "country": "nowhere"}
