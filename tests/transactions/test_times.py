from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from stream_detector.settings.training import Roles
from stream_detector.signals.training_set import ROW, TrainingSet
from stream_detector.signals.transactions.calendar import Calendar
from tests.transactions.town import DAYS, MODEST, NOON, judged, payment, payments, reasons

HOUR, DAY = timedelta(hours=1), timedelta(days=1)


def test_the_hour_is_judged_and_told_in_the_time_zone(model):
    noon, night = (judged(model, [payment(MODEST, time.astimezone(UTC))]) for time in (NOON, NOON - 9 * HOUR))
    assert night.flagged[0]
    assert not noon.flagged[0]
    (reason,) = reasons(night)
    assert (reason.field, reason.observed) == ("time", "03:00")
    assert "09:00" <= reason.expected <= "20:00"


def test_a_burst_at_night_makes_no_habit_of_it(model):
    night = NOON - 9 * HOUR
    burst = [payment(MODEST, night + timedelta(seconds=second)) for second in range(300)]
    once, often = (judged(model, [*first, payment(MODEST, night + DAY)]) for first in (burst[:1], burst))
    hours = [verdicts.explanation.encoded.surprises[-1, 3] for verdicts in (once, often)]
    assert hours[1] == pytest.approx(hours[0], rel=0.1)
    assert hours[0] > 1


def test_hours_follow_summer_time_and_weekdays_are_learned():
    """Someone in Paris pays at 09:30 on every working day."""
    days = pl.datetime_range(datetime(2026, 1, 5, 9, 30), datetime(2026, 7, 4, 9, 30), "1d", eager=True)  # noqa: DTZ001
    days = days.dt.replace_time_zone("Europe/Paris")
    times = days.filter(days.dt.weekday() <= 5).append(days.tail(1)).dt.epoch("us")
    history = times.to_frame("time").with_columns(pl.row_index(ROW), card=pl.lit("a"))
    roles = Roles(entity="card", time="time", time_zone="Europe/Paris")
    training_set = TrainingSet(roles, [], [], history.height, 0, lambda: iter([history]), None)
    calendar = Calendar.fit(training_set)
    _, surprises, notes = training_set.output_of(calendar)
    assert not surprises[:-1].any()
    assert surprises[-1, 1] > 3
    assert calendar.explain(1, {}, notes[-1, 1], None).text.startswith("time on a Saturday, most often a ")


def test_every_spelling_of_an_instant_scores_alike(model):
    def score(spell):
        instants = NOON - 9 * HOUR, NOON - 9 * HOUR + timedelta(seconds=30)
        return judged(model, [payment(MODEST) | {"time": spell(time)} for time in instants]).scores.tolist()

    expected = score(datetime.isoformat)
    assert score(lambda time: f"{time.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}") == expected
    assert score(lambda time: f"{time:%Y-%m-%d %H:%M:%S}") == expected
    assert score(lambda time: int(time.timestamp())) == expected
    assert score(lambda time: int(time.timestamp()) * 1000) == expected


@pytest.mark.parametrize("error", [0 * DAY, -timedelta(minutes=2), -3 * DAY, -15_000 * DAY, 20_000 * DAY])
def test_a_duplicate_or_a_wrong_clock_is_scored_and_harms_nobody(model, error):
    later = payments(DAYS + 1, 3, seed=3).to_dicts()
    burst = [payment(MODEST, NOON + 4 * DAY + timedelta(seconds=3 * at)) for at in range(20)]
    calm = judged(model, [payment(MODEST), *later, *burst])
    upset = judged(model, [payment(MODEST), payment(MODEST, NOON + error), *later, *burst])
    assert np.isfinite(upset.scores).all()
    assert not upset.flagged[1]

    others = np.array([event["card"] != f"card-{MODEST}" for event in [*later, *burst]])
    assert upset.scores[2:][others] == pytest.approx(calm.scores[1:][others], rel=1e-4)
    assert upset.flagged[2:-20].tolist() == calm.flagged[1:-20].tolist()
    assert upset.flagged[-10:].all()


def test_an_event_without_a_time_is_scored(model):
    verdicts = judged(model, [payment(MODEST) | {"time": None}, payment(MODEST)])
    assert verdicts.flagged.tolist() == [True, False]
    assert reasons(verdicts)[0].text == "time is missing"
