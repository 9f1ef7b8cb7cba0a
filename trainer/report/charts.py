"""Every chart but the timeline. Each function returns an image as a `data:` URI."""

import numpy as np
import polars as pl
from matplotlib.colors import LinearSegmentedColormap, to_rgba_array
from matplotlib.ticker import MaxNLocator, PercentFormatter
from sklearn.metrics import precision_recall_curve

from trainer.evaluation import Backtest
from trainer.report.code_map import CodeMap
from trainer.report.drawing import (
    BLUE,
    FAINT,
    GROUP_COLORS,
    HALF,
    INK,
    MAP,
    PALE_BLUE,
    RED,
    SCALE_COLORS,
    WIDE,
    as_data_uri,
    label_log_axis,
    new_axes,
)
from trainer.report.pca_comparison import Comparison
from trainer.summary import percent

_BINS, _CURVE_POINTS = 110, 400


def training_curve(curve: list[tuple[int, float, float]]) -> str:
    steps, fitted, held_out = np.array(curve).T
    axes = new_axes(HALF, "Training step", "Loss")
    axes.plot(steps, fitted, color=FAINT)
    axes.plot(steps, held_out, color=BLUE)
    best = held_out.argmin()
    axes.plot(steps[best], held_out[best], "o", color=BLUE, markeredgecolor="white", markersize=8)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    return as_data_uri(axes)


def distribution(scored: pl.DataFrame, labelled: bool) -> str:
    scores, thresholds = scored["score"].to_numpy(), scored["threshold"].to_numpy()
    marked, lowest = scored["label" if labelled else "flagged"].to_numpy(), thresholds.min()
    ends = min(scores.min(), lowest) / 1.1, max(scores.max(), thresholds.max()) * 1.3
    low, high = np.log(ends) - np.log(lowest)
    # The bins are equally wide on the log scale, and counted from the threshold so that it falls on an edge.
    step = (high - low) / _BINS
    edges = lowest * np.exp(step * np.arange(low // step, high / step + 1))

    axes = new_axes((WIDE[0], 2.7), "Score", "Events")
    axes.set(xscale="log", yscale="log", xlim=edges[[0, -1]])
    tallest = 10
    for rows, color, fill in ((~marked, BLUE, PALE_BLUE), (marked, RED, (RED, 0.3))):
        counts = np.histogram(scores[rows], edges)[0]
        tallest = max(tallest, counts.max())
        axes.stairs(counts.clip(min=0.1), edges, baseline=0.1, fill=True, fc=fill, ec=color, linewidth=1)
    axes.set_ylim(0.6, tallest * 2)
    axes.axvline(lowest, color=INK, linewidth=1.2, linestyle="--")
    axes.axvspan(lowest, thresholds.max(), color=INK, alpha=0.07, linewidth=0)
    axes.text(lowest, 1.03, f"Threshold {lowest:.3g}", ha="center", transform=axes.get_xaxis_transform())
    label_log_axis(axes.xaxis)
    label_log_axis(axes.yaxis)
    return as_data_uri(axes)


def precision_and_recall(scored: pl.DataFrame, evaluation: Backtest) -> str:
    precision, recall, _ = precision_recall_curve(scored["label"].to_numpy(), scored["score"].to_numpy())
    # Thin the curve to evenly spaced recalls, so that the image stays small.
    levels = np.linspace(1, 0, _CURVE_POINTS)
    shown = np.unique(np.searchsorted(-recall, -levels, side="right") - 1)
    axes = new_axes(HALF, "Recall: anomalies caught", "Precision: alerts that are right")
    axes.fill_between(recall[shown], precision[shown], step="post", color=PALE_BLUE, alpha=0.35, linewidth=0)
    axes.step(recall[shown], precision[shown], where="post", color=BLUE)
    # The rate in use comes first, in red. A point too near an earlier one gets no label.
    drawn: list[tuple[float, float]] = []
    for outcome in sorted(evaluation.outcomes, key=lambda one: one.alert_rate != evaluation.alert_rate):
        if outcome.precision is None:
            continue
        point = outcome.recall, outcome.precision
        color = INK if drawn else RED
        axes.plot(*point, "o", color=color, markeredgecolor="white", markersize=8, zorder=9 - len(drawn))
        if all(abs(point[0] - x) > 0.13 or abs(point[1] - y) > 0.07 for x, y in drawn):
            axes.annotate(percent(outcome.alert_rate), point, (5, 5), textcoords="offset points", color=color)
        drawn.append(point)
    axes.set(xlim=(0, 1.04), ylim=(0, 1.09))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    return as_data_uri(axes)


def against_components(comparison: Comparison) -> str:
    axes = new_axes(HALF, "Numbers kept of each event", "Variance left as error")
    axes.plot(comparison.components, color=FAINT)
    axes.axhline(comparison.network, color=BLUE, linewidth=1, linestyle=":")
    for error, color in ((comparison.same_size, FAINT), (comparison.network, BLUE)):
        axes.plot(comparison.code_size, error, "o", color=color, mec="white", ms=9, clip_on=False, zorder=3)
    axes.set(xlim=(0, None), ylim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return as_data_uri(axes)


def map_of_codes(code_map: CodeMap) -> str:
    """Points far outside the rest are drawn at the edge."""
    small_codes = {1: ("z0", "Score"), 2: ("z0", "z1")}
    axes = new_axes(MAP, *small_codes.get(code_map.code_size, ("First component", "Second component")))
    low, high = np.quantile(code_map.points, [0.01, 0.99], axis=0, method="nearest")
    low, high = low - 0.25 * (high - low), high + 0.25 * (high - low)
    if code_map.scale:
        ramp = LinearSegmentedColormap.from_list("scale", SCALE_COLORS).with_extremes(bad=FAINT)
        colors = ramp(code_map.scale.ranks)
    else:
        colors = to_rgba_array(GROUP_COLORS)[code_map.members]
    size = float(np.clip(700 / np.sqrt(len(code_map.points)), 7, 40))
    x, y = code_map.points.clip(low, high).T
    axes.scatter(x, y, size, colors, alpha=0.7, linewidths=0, rasterized=True)
    x, y = code_map.flagged_points.clip(low, high).T
    axes.scatter(x, y, size + 12, "none", edgecolors=RED, linewidths=0.8, rasterized=True)
    axes.set(xticks=[], yticks=[])
    axes.spines["left"].set_visible(True)
    return as_data_uri(axes)
