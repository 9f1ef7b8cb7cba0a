import numpy as np
import polars as pl
import pytest

from benchmarks.quality import measures
from benchmarks.quality.ablation import ablations
from benchmarks.quality.cases import SETS, Case
from benchmarks.quality.contenders import OURS, Scores
from benchmarks.quality.table import Trial, markdown, rows
from stream_detector import Detector
from stream_detector.model.folder import load
from tests.support.payments import payments


def series(labels, pages, set_aside=False):
    """A thousand rows, of which only the pages are flagged."""
    row, empty = np.arange(1000), pl.DataFrame()
    paged = np.isin(row, pages)
    case = Case("series", empty, [empty], np.isin(row, labels), set_aside=set_aside)
    return case, Scores(2.0 * paged, np.ones(1000), paged)


def test_page_f1_sums_counts_and_the_flagged_share_averages_series():
    results = [series([100, 500], [105, 300]), series([], [10, 20, 30])]
    assert measures.page_f1(results) == 2 * 1 / (1 + 2 + 4)
    assert measures.flagged_percent(results) == pytest.approx(100 * (1 / 950 + 3 / 1000) / 2)


@pytest.mark.parametrize(
    ("pages", "expected"),
    [
        ([], 0),
        ([100], 100),
        ([100, 150], 100),
        ([150], 92.990),
        ([200], 50),
        ([50, 100], 94.5),
        ([100, 220], 97.458),
        ([100, 900], 94.5),
    ],
)
def test_nab_score_rewards_an_early_page_and_charges_for_a_false_one(pages, expected):
    assert measures.nab_score([series(range(100, 201), pages)]) == pytest.approx(expected, abs=0.001)


def test_nab_windows_that_lie_close_together_stay_apart():
    assert measures.nab_score([series([*range(100, 200), *range(205, 300)], [100])]) == 50


@pytest.mark.parametrize(("highest", "expected"), [(299, 0), (300, 1), (610, 1), (611, 0)])
def test_a_fault_is_located_from_100_rows_before_it_to_200_after(highest, expected):
    assert measures.located([series(range(400, 411), [highest])]) == expected


def test_every_third_series_is_set_aside(tmp_path):
    for name in "fedcba":
        (tmp_path / name).mkdir()
        for part in "history", "events":
            (tmp_path / name / f"{part}.csv").write_text("value,label\n1,0\n")
    assert [case.name for case in SETS["ucr"](tmp_path) if case.set_aside] == ["c", "f"]


def test_the_table_has_each_part_and_a_model_that_lacks_a_signal_counts_as_it_is():
    (design, hit), (set_aside, miss) = series([400], [400]), series([400], [900], set_aside=True)
    finished = [
        (Trial("ucr", design, 0, [OURS], True, None), {OURS: hit}),
        (Trial("ucr", set_aside, 0, [OURS], True, None), {OURS: hit, "No Shape": miss}),
    ]
    assert markdown(list(rows("ucr", finished))).splitlines() == [
        "| Set | Figure | Part | Stream Detector | No Shape |",
        "| --- | --- | --- | ---: | ---: |",
        "| ucr | located | all | 1.000 | 0.500 |",
        "| ucr | located | design | 1.000 | 1.000 |",
        "| ucr | located | set aside | 1.000 | 0.000 |",
    ]


def test_an_ablation_zeroes_one_signals_surprises_and_no_others(payments_model):
    model, events = load(payments_model), payments(500)

    def surprises(model):
        return Detector(model).score(events).explanation.encoded.surprises

    full = surprises(model)
    removed = np.array([full - surprises(ablated) for ablated in ablations(model).values()])
    width = sum(len(signal.surprise_fields) for signal in model.observer.signals.values())
    assert removed.any(axis=(1, 2)).sum() > 1
    assert np.array_equal(removed.sum(axis=0)[:, :width], full[:, :width])
