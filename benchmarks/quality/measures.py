"""The figures of each set. A figure is None for a contender that lacks the threshold or reason it needs."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score, roc_curve

from benchmarks.quality.cases import Case
from benchmarks.quality.contenders import Scores
from stream_detector.arrays import Flags, Floats, Integers
from trainer.paging import caught_faults, count_false_pages, find_faults

Results = Sequence[tuple[Case, Scores]]
Measure = Callable[[Results], float | None]

_SKAB_FALSE_ALARMS = 0.135
_NAB_FALSE_PAGE_WEIGHT = 0.11
_LOCATED_ROWS_BEFORE, _LOCATED_ROWS_AFTER = 100, 200


def auroc(results: Results) -> float:
    return _mean(roc_auc_score, results)


def average_precision(results: Results) -> float:
    return _mean(average_precision_score, results)


def sets_that_hold_the_rate(results: Results) -> float | None:
    if results[0][1].thresholds_at_1_percent is None:
        return None
    return sum(
        (found.scores > found.thresholds_at_1_percent)[~case.labels].mean() < 0.02 for case, found in results
    )


def best_f1(results: Results) -> float | None:
    if not (pooled := _labels_and_ratios(results)):
        return None
    labels, ratios = pooled
    false_rates, recalls, _ = roc_curve(labels, ratios)
    caught, false = recalls * labels.sum(), false_rates * (~labels).sum()
    return float((2 * caught / (caught + false + labels.sum()))[false_rates <= _SKAB_FALSE_ALARMS].max())


def f1_of_flagged(results: Results) -> float | None:
    if not (pooled := _labels_and_ratios(results)):
        return None
    labels, flagged = pooled[0], pooled[1] > 1
    return float(2 * flagged[labels].sum() / (flagged.sum() + labels.sum()))


def false_alarms(results: Results) -> float | None:
    pooled = _labels_and_ratios(results)
    return float((pooled[1] > 1)[~pooled[0]].mean()) if pooled else None


def detection_at_1_percent(results: Results) -> float:
    ((case, found),) = results
    labels, scores = case.labels[case.counted], found.scores[case.counted]
    return float((scores[labels] > np.quantile(scores[~labels], 0.99)).mean())


def first_reason_is_a_cause(results: Results) -> float | None:
    right = [
        field in case.causes[row]
        for case, found in results
        for row, field in found.top_fields.items()
        if row in case.causes
    ]
    return float(np.mean(right)) if right else None


def page_f1(results: Results) -> float | None:
    """`2 caught / (caught + faults + false pages)`, with each count summed over the series."""
    caught = total = false = 0
    for case, found in results:
        if found.pages is None:
            return None
        faults = find_faults(case.labels)
        caught += int(caught_faults(faults, found.pages).sum())
        total += len(faults.first)
        false += count_false_pages(faults, found.pages)
    return 2 * caught / (caught + total + false) if total else None


def flagged_percent(results: Results) -> float | None:
    """Of the rows that are near no fault, averaged over the series."""
    shares = []
    for case, found in results:
        if found.thresholds is None:
            return None
        normal = ~find_faults(case.labels).near(len(case.labels))
        shares.append((found.scores > found.thresholds)[normal].mean())
    return 100 * float(np.mean(shares))


def nab_score(results: Results) -> float | None:
    """NAB's standard profile (Lavin and Ahmad 2015), on pages. No pages score 0, and perfect ones 100."""
    earned, windows = 0.0, 0
    for case, found in results:
        if found.pages is None:
            return None
        # Each run of labels is a window. Unlike faults, those that lie close together are not merged.
        edges = np.flatnonzero(np.diff(case.labels, prepend=False, append=False))
        starts, ends = edges[::2], edges[1::2] - 1
        earned += _nab_earnings(starts, ends, np.flatnonzero(found.pages))
        windows += len(starts)
    return 100 * (earned + windows) / (2 * windows) if windows else None


def located(results: Results) -> float:
    """The share of series whose highest score is at their one fault, or close to it."""
    hits = []
    for case, found in results:
        fault, highest = np.flatnonzero(case.labels), np.nanargmax(found.scores)
        hits.append(fault[0] - _LOCATED_ROWS_BEFORE <= highest <= fault[-1] + _LOCATED_ROWS_AFTER)
    return float(np.mean(hits))


_PAGING: dict[str, Measure] = {"page F1": page_f1, "normal rows flagged, %": flagged_percent}
MEASURES: dict[str, dict[str, Measure]] = {
    "adbench": {
        "mean AUROC": auroc,
        "mean AP": average_precision,
        "sets under twice a 1% alert rate, of 17": sets_that_hold_the_rate,
    },
    "ulb_cards": {"AP": average_precision},
    "har": {"mean AUROC": auroc},
    "fraud_handbook": {"AP": average_precision},
    "ibm_cards": {"AUROC": auroc},
    "skab": {
        "mean AP": average_precision,
        "F1 at the best cut": best_f1,
        "F1 at the default threshold": f1_of_flagged,
        "false alarms at the default threshold": false_alarms,
    },
    "tennessee_eastman": {"detection at 1% false alarms": detection_at_1_percent},
    "smd": {"mean AP": average_precision, "first reason is a listed cause": first_reason_is_a_cause},
    "nab": _PAGING | {"NAB score": nab_score},
    "cloud": _PAGING,
    "wsd": _PAGING,
    "asd": _PAGING,
    "ucr": {"located": located},
}


def _nab_earnings(starts: Integers, ends: Integers, pages: Integers) -> float:
    """A window earns up to 1 for its first page, the more the earlier, and -1 if it has none.

    A page outside the windows has a cost, which is less just after one.
    """
    window_earnings, false_page_earnings = np.full(len(starts), -1.0), 0.0
    for page in pages:
        window = starts.searchsorted(page, side="right") - 1  # the last that has begun
        if window < 0:
            false_page_earnings -= _NAB_FALSE_PAGE_WEIGHT
            continue
        weight = _nab_sigmoid((page - ends[window]) / max(ends[window] - starts[window], 1))
        if page <= ends[window]:
            window_earnings[window] = max(window_earnings[window], weight / _nab_sigmoid(-1))
        else:
            false_page_earnings += _NAB_FALSE_PAGE_WEIGHT * weight
    return float(window_earnings.sum() + false_page_earnings)


def _nab_sigmoid(widths_past_the_end: float) -> float:
    return -1.0 if widths_past_the_end > 3 else 2 / (1 + math.exp(5 * widths_past_the_end)) - 1


def _mean(metric: Callable[[Flags, Floats], float], results: Results) -> float:
    return float(
        np.mean([metric(case.labels[case.counted], found.scores[case.counted]) for case, found in results])
    )


def _labels_and_ratios(results: Results) -> tuple[Flags, Floats] | None:
    """Every file's labels, and its scores over its thresholds."""
    ratios = [found.scores / found.thresholds for _, found in results if found.thresholds is not None]
    return (np.concatenate([case.labels for case, _ in results]), np.concatenate(ratios)) if ratios else None
