"""One incident's readings against what was expected."""

import polars as pl

from trainer.report.drawing import BLUE, INK, RED, SHORT, as_data_uri, new_axes
from trainer.report.score_timeline import Span
from trainer.report.traces import Trace


def trace_chart(trace: Trace, zone: str) -> str:
    span = Span.of(trace.readings)
    if span.within(trace.readings).height < trace.readings.height:  # a time is missing, or far from the rest
        span = Span("row", trace.readings["row"][0], trace.readings["row"][-1])
    readings = trace.readings.sort(span.along, maintain_order=True)
    positions = span.positions(readings[span.along])

    axes = new_axes(SHORT, "" if span.along == "time" else "Event")
    axes.plot(positions, readings["reading"].to_numpy(), ".-", color=BLUE, linewidth=1.1, markersize=2)
    axes.plot(positions, readings["expected"].to_numpy(), "--", color=INK, linewidth=1.1)

    incident, offset = trace.incident, pl.col("offset")
    during = readings.filter(offset.is_between(incident["first_offset"], incident["last_offset"]))
    start, end = span.positions(during[span.along])[[0, -1]]
    # The edge keeps an incident of one alert visible.
    axes.axvspan(start, end, facecolor=(RED, 0.1), edgecolor=(RED, 0.25), linewidth=1.5, zorder=0)

    axes.margins(x=0.012, y=0.08)
    axes.ticklabel_format(axis="y", useOffset=False)
    span.label(axes.xaxis, zone, most_ticks=7)
    return as_data_uri(axes)
