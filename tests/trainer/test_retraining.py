"""A weekly job publishes an honest model, and never one that has learned a fault or gone blind."""

import shutil
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from stream_detector import UserError, load
from stream_detector.cli.main import main
from stream_detector.simulation.events import simulate
from tests.sensors.fleet import pumps
from tests.support.records import gaussian, judged
from trainer import pipeline, train

ROW = pl.int_range(pl.len())
PAYMENTS = simulate("transactions", 26_000, entities=300).drop("is_anomaly", "anomaly_kind")
CARDS = {"id": "id", "entity": "card", "time": "time"}
KINDS = {
    "records": (gaussian(24_000, seed=0), {}, "c"),
    "transactions": (PAYMENTS, CARDS, "amount"),
    "sensors": (pumps(26_000, seed=0, entities=10), {"entity": "device", "time": "time"}, "flow"),
}
every_kind = pytest.mark.parametrize("kind", KINDS)


def week(kind, number):
    return KINDS[kind][0].slice(8000 * number, 8000)


def changed(table, field, rows, value):
    return table.with_columns(pl.when(rows).then(value).otherwise(field).alias(field))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    root = tmp_path_factory.mktemp("retraining")
    for kind, (_, roles, _) in KINDS.items():
        train(week(kind, 0), root / kind, kind=kind, **roles)
    return root


@pytest.fixture
def folder(trained, kind, tmp_path):
    return shutil.copytree(trained / kind, tmp_path / "model")


@contextmanager
def refused(folder, cause):
    before = sorted(folder.rglob("*"))
    with pytest.raises(UserError, match=cause):
        yield
    assert sorted(folder.rglob("*")) == before


@every_kind
def test_honest_weeks_are_published(kind, folder):
    for number in 1, 2:
        summary = train(week(kind, number), folder, seed=number)
        assert load(folder).id == summary.model.id and not summary.objections
        assert summary.comparison.caught_now > summary.comparison.planted / 3 > 30


@pytest.mark.parametrize(("kind", "order"), [("transactions", 1), ("transactions", -1)])
def test_a_run_of_payments_in_cents_is_left_out(kind, order, folder):
    history = changed(week(kind, 1), "amount", ROW.is_between(3000, 4499), pl.col("amount") * 100)
    summary = train(history[::order], folder)
    assert 1450 < summary.left_out["in lasting incidents (--accept-shift learns them)"] < 1700
    frauds = changed(week(kind, 3), "amount", ROW % 20 == 0, 5000)
    assert judged(load(folder), frauds).flagged[::20].mean() > 0.95


@every_kind
def test_a_model_blinded_by_scattered_faults_is_refused(kind, folder):
    field, random = KINDS[kind][2], np.random.default_rng(0)
    factors = pl.Series(np.geomspace(2, 300, 8000)).shuffle(0)
    history = changed(week(kind, 1), field, pl.Series(random.random(8000) < 0.015), pl.col(field) * factors)
    with refused(folder, rf"blinder.*planted in '{field}'.*in place of.*--candidate.*--replace"):
        train(history, folder)


@pytest.mark.parametrize("kind", ["transactions"])
def test_a_model_blind_to_new_categories_is_refused_unless_overridden(kind, folder, tmp_path, capsys):
    history = changed(week(kind, 1), "country", ROW % 25 == 0, pl.format("garbled {}", ROW))
    history.write_parquet(file := tmp_path / "history.parquet")
    command, current = ["train", str(file), "--model", str(folder)], load(folder).id
    assert main(command) == 1 and "planted in 'country'" in capsys.readouterr().err

    assert main([*command, "--candidate"]) == 0 and load(folder).id == current
    printed = capsys.readouterr().out
    assert "Beware that it is blinder" in printed
    assert main([*command, "--replace"]) == 0
    assert f"Stored candidate {load(folder).id}" in printed


def spoil_the_fit(monkeypatch, factor):
    """No history is known to give a noisier model, so the threshold is divided, and may not rise."""

    def spoiled(*arguments, fit=pipeline.fit):
        result = fit(*arguments)
        calibration = result.model.calibration
        lower = {"log_scores": calibration.log_scores - np.log(factor), "reach": 1}
        model = result.model.model_copy(update={"calibration": calibration.model_copy(update=lower)})
        return replace(result, model=model)

    monkeypatch.setattr(pipeline, "fit", spoiled)


STILL_QUIET = pytest.mark.xfail(strict=True, reason="at half its threshold, a sensor model is not yet noisy")


@pytest.mark.parametrize("kind", ["records", "transactions", pytest.param("sensors", marks=STILL_QUIET)])
def test_a_noisier_model_is_refused(kind, folder, monkeypatch):
    spoil_the_fit(monkeypatch, 2)
    with refused(folder, r"noisier: of the latest .* it flags"):
        train(week(kind, 1), folder)


@pytest.mark.parametrize("kind", ["sensors"])
def test_a_sensor_model_with_a_tenth_of_its_threshold_is_refused(kind, folder, monkeypatch):
    spoil_the_fit(monkeypatch, 10)
    with refused(folder, r"noisier: of the latest .* it flags"):
        train(week(kind, 1), folder)


@pytest.mark.parametrize("kind", ["transactions"])
@pytest.mark.parametrize("rate", [0.05, 0.00001])
def test_another_alert_rate_is_neither_noisier_nor_blinder(kind, rate, folder):
    assert train(week(kind, 1), folder, alert_rate=rate).model.alert_rate == rate


def test_a_whole_mode_is_not_left_out(tmp_path):
    """Live readings are rounded and history's were not, so the current model flags the first runs."""
    random, running = np.random.default_rng(0), np.arange(3000) % 55 < 35
    exact = pl.DataFrame(
        {
            "flow": running * random.normal(95, 2, 3000),
            "pressure": np.where(running, random.normal(2.977, 0.0004, 3000), 2.99),
        }
    )
    rounded = exact.select(pl.all().round(2))
    train(exact, tmp_path, kind="sensors")
    summary = train(rounded, tmp_path)
    assert sum(summary.left_out.values()) < running.sum() / 4
    assert judged(summary.model, rounded).flagged.mean() < 0.01


@pytest.mark.parametrize("kind", ["sensors"])
def test_a_shift_in_much_of_history_needs_a_decision(kind, folder):
    history = changed(week(kind, 1), "flow", ROW > 3000, pl.col("flow") + 200)
    with refused(folder, r"% of this history is in lasting incidents.*'flow'.*--accept-shift"):
        train(history, folder)


@pytest.mark.parametrize("kind", ["transactions"])
def test_a_long_fault_that_people_have_marked_is_no_reason_to_refuse(kind, folder, tmp_path):
    history = changed(week(kind, 1), "amount", ROW < 3000, pl.col("amount") * 100)
    (ids := tmp_path / "ids.txt").write_text("\n".join(history["id"][:3000]))
    assert train(history, folder, anomalous_ids=str(ids)).left_out["judged anomalous"] == 3000


@pytest.mark.parametrize("kind", ["transactions"])
@pytest.mark.parametrize("amounts", [pl.lit(None), pl.format("{} EUR", pl.col("amount") // 10)])
def test_losing_a_number_field_needs_a_decision(kind, amounts, folder):
    history = week(kind, 1).with_columns(amount=amounts)
    with refused(folder, r"measures 'amount', which the new model would not.*--accept-shift"):
        train(history, folder)
    assert "'amount'" in train(history, folder, accept_shift=True).why_not_compared
