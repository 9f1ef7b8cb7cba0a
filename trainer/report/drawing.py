"""The style that all charts share, and how a chart is embedded in the page.

No chart is given users' text. Names and legends are set in HTML, where they are escaped and any script has a
font.
"""

import base64
import io
from functools import partial
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

INK, MUTED, FAINT, GRID = "#1b2437", "#5f6b80", "#a9b2c3", "#e9ecf2"
BLUE, PALE_BLUE, RED, AMBER = "#3563d8", "#c5d4f7", "#d92d43", "#e39410"
GROUP_COLORS = (
    *(BLUE, "#12a594", AMBER, "#8e4ec6", "#5bb8ec", "#e667af", "#7cae2f", "#96674a", "#263a6b", "#d5c531"),
    FAINT,
)
"""No red, which means flagged."""
SCALE_COLORS = ("#f2c94c", "#2bb3a3", "#3563d8", "#241a5c")
WIDE, HALF, SHORT, MAP = (10.4, 3.5), (5.0, 3.2), (5.0, 2.2), (6.0, 4.7)
"""Figure sizes, in inches."""

_STYLE: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": FAINT,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.labelcolor": MUTED,
    "axes.labelpad": 6,
    "axes.spines.left": False,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.sans-serif": ["Helvetica Neue", "Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": 9.5,
    "grid.color": GRID,
    "lines.linewidth": 1.8,
    "svg.fonttype": "none",
    "svg.hashsalt": "report",  # or each run draws new ids
    "text.color": INK,
    "xtick.color": FAINT,
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
    "ytick.left": False,
}

chart_style = partial(matplotlib.style.context, ["default", _STYLE])


def new_axes(size: tuple[float, float], x_label: str = "", y_label: str = "") -> Axes:
    return Figure(size, layout="constrained").add_subplot(xlabel=x_label, ylabel=y_label)


def label_log_axis(axis: Axis) -> None:
    """Label a logarithmic axis with plain numbers: powers of ten, and 2 and 5 times them if there is room."""
    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 2000 * low else (1,), numticks=8))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(lambda value, _: f"{value:,.7g}")


def as_data_uri(axes: Axes) -> str:
    """The chart as SVG. Callers rasterise their scatter plots, so that its size is bounded."""
    figure, image = axes.get_figure(root=True), io.BytesIO()
    assert figure
    figure.savefig(image, format="svg", dpi=200, metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
