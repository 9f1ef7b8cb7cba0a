"""What a high alert rate does to training."""

import numpy as np
import polars as pl
import pytest

from tests.support.records import FIELDS, gaussian, judged, model_of, shifted

ROWS = 6000
HIDDEN = np.random.default_rng(0).random(ROWS) < 0.01


def test_the_rate_changes_no_score_where_tails_are_heavy():
    table = pl.DataFrame(np.random.default_rng(1).standard_t(4, (ROWS, len(FIELDS))), schema=FIELDS)
    strict, loose = (judged(model_of(table[500:], alert_rate=rate), table[:500]) for rate in (0.001, 0.02))
    np.testing.assert_array_equal(strict.scores, loose.scores)


def test_a_distant_rare_mode_seldom_outranks_gross_anomalies():
    model = model_of(shifted(gaussian(ROWS, seed=2), "b", 12 * HIDDEN), alert_rate=0.02)
    rare = judged(model, shifted(gaussian(200, seed=3), "b", 12)).scores  # 60 deviations from `a`
    gross = judged(model, shifted(gaussian(200, seed=4), "b", -6)).scores
    assert (rare[:, None] < gross).mean() > 0.9


@pytest.mark.parametrize("shifts", [(-70, 70), tuple(range(60, 300, 10))], ids=["both ways", "of many sizes"])
def test_hidden_anomalies_of_other_shapes_are_caught(shifts):
    random = np.random.default_rng(5)
    history = shifted(gaussian(ROWS, seed=6), "c", random.choice(shifts, ROWS) * HIDDEN)
    again = shifted(gaussian(500, seed=7), "c", random.choice(shifts, 500))
    assert judged(model_of(history, alert_rate=0.02), again).flagged.mean() >= 0.8
