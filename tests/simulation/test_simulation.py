import io
import time

import numpy as np
import polars as pl
import pytest

from stream_detector.cli.main import main
from stream_detector.settings.training import Roles
from stream_detector.simulation.events import simulate
from trainer.history.inference import infer

KINDS = {"transactions": ("card", "amount"), "sensors": ("device", "temperature")}
each_kind = pytest.mark.parametrize("kind", KINDS)


@pytest.fixture
def written(capsysbinary):
    def written(*flags):
        assert main(["simulate", *map(str, flags)]) == 0
        return capsysbinary.readouterr().out

    return written


@each_kind
def test_a_seed_gives_the_same_bytes_and_the_same_table(kind, written):
    flags = kind, "--events", 500, "--anomalies", 0.1, "--seed"
    assert written(*flags, 3) == written(*flags, 3) != written(*flags, 4)
    table = simulate(kind, 500, anomalies=0.1, seed=3)
    assert pl.read_ndjson(io.BytesIO(written(*flags, 3)), schema=table.schema).equals(table)


@each_kind
def test_live_events_follow_history_from_the_same_population(kind):
    entity, measure = KINDS[kind]
    history, live = simulate(kind, 40_000, seed=1), simulate(kind, 40_000, seed=2)
    both = pl.concat([history, live])
    assert both["time"].is_sorted() and both["id"].is_unique().all() and not both["is_anomaly"].any()
    assert both["time"].str.to_datetime(time_zone="UTC").diff().max().days < 3
    habits = [part.group_by(entity).agg(pl.col(measure).median()) for part in (history, live)]
    assert habits[0].join(habits[1], on=entity).select(pl.corr(measure, f"{measure}_right")).item() > 0.9


def test_a_rate_paces_the_output_and_not_the_simulated_clock(written):
    started = time.monotonic()
    live = pl.read_ndjson(io.BytesIO(written("sensors", "--events", 100, "--rate", 500)))
    assert time.monotonic() - started > 0.15
    both = pl.concat([simulate("sensors", 100)["device", "time"], live["device", "time"]])
    gaps = both.select(pl.col("time").str.to_datetime(time_zone="UTC").diff().over("device")).drop_nulls()
    assert gaps["time"].dt.total_seconds().unique().to_list() == [300]


@each_kind
@pytest.mark.parametrize("entities", [None, 1, 20_000])
def test_anomalies_are_of_several_kinds_and_about_the_share_asked(kind, entities):
    events = simulate(kind, 60_000 if entities != 20_000 else 600_000, anomalies=0.02, entities=entities)
    assert 0.012 < events["is_anomaly"].mean() < 0.03
    assert events["anomaly_kind"].drop_nulls().n_unique() >= 3


@each_kind
def test_no_measured_field_gives_the_label_away(kind):
    found = infer(simulate(kind, 5000, anomalies=0.05), Roles(label="is_anomaly"))
    assert set(found.skipped) == {"id", "time", "anomaly_kind"}


def test_a_pumps_channels_move_together():
    pump = simulate("sensors", 2000, entities=1)
    assert np.corrcoef(pump["flow"], pump["current"])[0, 1] > 0.9
