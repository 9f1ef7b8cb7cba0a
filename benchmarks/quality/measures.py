"""The figures of each set. A figure that needs a threshold or a reason is ours alone."""

from collections.abc import Callable, Sequence

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score, roc_curve

from benchmarks.quality.cases import Case
from benchmarks.quality.contenders import Scores
from stream_detector.arrays import Flags, Floats

Results = Sequence[tuple[Case, Scores]]
Measure = Callable[[Results], float | None]

_SKAB_FALSE_ALARMS = 0.135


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
    if not (pooled := _pooled(results)):
        return None
    labels, ratios = pooled
    false_rates, recalls, _ = roc_curve(labels, ratios)
    caught, false = recalls * labels.sum(), false_rates * (~labels).sum()
    return float((2 * caught / (caught + false + labels.sum()))[false_rates <= _SKAB_FALSE_ALARMS].max())


def f1_of_flagged(results: Results) -> float | None:
    if not (pooled := _pooled(results)):
        return None
    labels, flagged = pooled[0], pooled[1] > 1
    return float(2 * flagged[labels].sum() / (flagged.sum() + labels.sum()))


def false_alarms(results: Results) -> float | None:
    pooled = _pooled(results)
    return float((pooled[1] > 1)[~pooled[0]].mean()) if pooled else None


def detection(results: Results) -> float:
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
    "tennessee_eastman": {"detection at 1% false alarms": detection},
    "smd": {"mean AP": average_precision, "first reason is a listed cause": first_reason_is_a_cause},
}


def _mean(metric: Callable[[Flags, Floats], float], results: Results) -> float:
    return float(
        np.mean([metric(case.labels[case.counted], found.scores[case.counted]) for case, found in results])
    )


def _pooled(results: Results) -> tuple[Flags, Floats] | None:
    """Every file's labels, and its scores over its thresholds."""
    ratios = [found.scores / found.thresholds for _, found in results if found.thresholds is not None]
    return (np.concatenate([case.labels for case, _ in results]), np.concatenate(ratios)) if ratios else None
