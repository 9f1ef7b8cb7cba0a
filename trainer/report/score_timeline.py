"""Scores over time, or in order where events have no times."""

from dataclasses import dataclass
from typing import Self
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.ticker import MaxNLocator

from stream_detector.arrays import Floats
from trainer.report.drawing import (
    AMBER,
    BLUE,
    INK,
    MUTED,
    PALE_BLUE,
    RED,
    WIDE,
    as_data_uri,
    label_log_axis,
    new_axes,
)

_MOST_BINS, _EVENTS_A_BIN = 250, 20
_MOST_DOTS = 4000
_MOST_SHADED, _LASTING_ALERTS = 100, 5
"""Up to 100 incidents are shaded, of those that have at least 5 alerts."""
_DATES = ["%Y", "%b", "%b %d", "%H:%M", "%H:%M", "%H:%M:%S.%f"]
"""The formats for ticks that are years, months, days, hours, minutes or seconds apart."""
_ROUND_DATES = ["%Y", "%Y", "%b %d", "%b %d", "%H:%M", "%H:%M"]
"""The same for a tick that begins the next larger unit, such as midnight among hours."""


@dataclass(frozen=True)
class Span:
    """The horizontal axis: the column that it shows, `time` or `row`, and its range."""

    along: str
    first: int
    last: int

    @classmethod
    def of(cls, scored: pl.DataFrame) -> Self:
        """Times far outside the middle 90% are left off, so that a wrong clock cannot squash the chart."""
        times = scored["time"].drop_nulls().to_numpy()
        if len(times) > scored.height / 2:
            low, high = np.quantile(times, [0.05, 0.95], method="nearest")
            if high > low:
                near = times[(times >= low - (high - low)) & (times <= high + (high - low))]
                return cls("time", int(near.min()), int(near.max()))
        return cls("row", scored["row"][0], scored["row"][-1])

    def within(self, events: pl.DataFrame) -> pl.DataFrame:
        return events.filter(pl.col(self.along).is_between(self.first, self.last))

    def positions(self, values: pl.Series) -> Floats:
        """Times or row numbers as matplotlib's coordinates."""
        numbers = values.to_numpy()
        return np.asarray(date2num(numbers.astype("datetime64[us]")) if self.along == "time" else numbers)  # type: ignore[no-untyped-call]

    def label(self, axis: Axis, zone: str, most_ticks: int) -> None:
        if self.along == "time":
            ticks = AutoDateLocator(ZoneInfo(zone), most_ticks // 2, most_ticks)  # type: ignore[no-untyped-call]
            labels = ConciseDateFormatter(ticks, ZoneInfo(zone), _DATES, _ROUND_DATES, show_offset=False)  # type: ignore[no-untyped-call]
            axis.set(major_locator=ticks, major_formatter=labels)
        else:
            axis.set_major_locator(
                MaxNLocator(most_ticks - 1, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1)
            )
            axis.set_major_formatter("{x:,.0f}")


def timeline(scored: pl.DataFrame, span: Span, incidents: pl.DataFrame, listed: int, zone: str) -> str:
    """The first `listed` incidents are numbered."""
    axes, events = new_axes(WIDE, "" if span.along == "time" else "Event", "Score"), span.within(scored)
    axes.set_yscale("log")
    _draw_ordinary(axes, events, span)
    flagged, label = pl.col("flagged"), pl.col("label")
    size = float(np.interp(events.filter(flagged | label).height, [300, 3000], [13, 4]))
    _draw_dots(axes, events.filter(label & ~flagged), span, size, "white", MUTED)
    _draw_dots(axes, events.filter(flagged & ~label), span, size, AMBER if scored["label"].any() else RED)
    _draw_dots(axes, events.filter(flagged & label), span, size, RED)
    _draw_incidents(axes, span.within(incidents.with_row_index("number", 1)), span, listed)

    axes.margins(x=0.012, y=0.12)
    label_log_axis(axes.yaxis)
    span.label(axes.xaxis, zone, most_ticks=11)
    return as_data_uri(axes)


def _draw_ordinary(axes: Axes, events: pl.DataFrame, span: Span) -> None:
    """In each bin: the median and the middle 98% of unflagged scores, and the threshold."""
    count = int(np.clip(events.height // _EVENTS_A_BIN, 1, _MOST_BINS))
    edges = np.linspace(span.first, span.last, count + 1)
    score = pl.col("score").filter(~pl.col("flagged"))
    share = (pl.col(span.along) - span.first) / (span.last - span.first + 1)
    filled = events.group_by(bin=(share * count).cast(pl.Int64).clip(0, count - 1)).agg(
        low=score.quantile(0.01),
        middle=score.median(),
        high=score.quantile(0.99),
        threshold=pl.median("threshold"),
    )
    bins = pl.DataFrame({"bin": range(count)}).join(filled, "bin", "left", maintain_order="left")
    positions = span.positions(pl.Series(edges).cast(pl.Int64))
    low, middle, high = (bins[name].to_numpy() for name in ("low", "middle", "high"))
    threshold = bins["threshold"].fill_null(strategy="forward").to_numpy()
    axes.stairs(high, positions, baseline=low, fill=True, color=PALE_BLUE, linewidth=0).sticky_edges.y.clear()
    axes.stairs(middle, positions, baseline=None, color=BLUE, linewidth=1.2)
    axes.stairs(threshold, positions, baseline=None, color=INK, linewidth=1.1, linestyle="--", zorder=4)


def _draw_dots(
    axes: Axes, events: pl.DataFrame, span: Span, size: float, fill: str, rim: str = "none"
) -> None:
    shown = pl.concat([events.gather_every(events.height // _MOST_DOTS + 1), events.top_k(100, by="score")])
    positions, scores = span.positions(shown[span.along]), shown["score"].to_numpy()
    axes.scatter(
        positions, scores, size, fill, edgecolors=rim, linewidths=size / 18, zorder=3, rasterized=True
    )


def _draw_incidents(axes: Axes, incidents: pl.DataFrame, span: Span, listed: int) -> None:
    lasting = incidents.filter(pl.col("alerts") >= _LASTING_ALERTS).head(_MOST_SHADED)
    starts = span.positions(lasting[f"first_{span.along}"].clip(span.first, span.last))
    ends = span.positions(lasting[f"last_{span.along}"].clip(span.first, span.last))
    axes.broken_barh(
        list(zip(starts, ends - starts, strict=True)),
        (0, 1),
        transform=axes.get_xaxis_transform(),
        color=(RED, 0.07),
        linewidth=1,
        zorder=0,
    )
    numbered = incidents.filter(pl.col("number") <= listed).reverse()
    badge = {"boxstyle": "circle,pad=0.28", "fc": INK, "ec": "white"}
    for number, position, score in zip(
        numbered["number"], span.positions(numbered[span.along]), numbered["score"], strict=True
    ):
        axes.annotate(
            str(number),
            (position, score),
            (0, 8),
            textcoords="offset points",
            ha="center",
            color="white",
            size=7.5,
            weight="bold",
            bbox=badge,
            zorder=5,
        )
