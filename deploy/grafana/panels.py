"""The few kinds of panel that the dashboards use, and the frame around them."""

from collections.abc import Mapping, Sequence
from itertools import count
from string import ascii_uppercase
from typing import TypeAlias, TypeVar

from grafana_foundation_sdk.builders import bargauge, common, dashboard, prometheus, stat, table, timeseries
from grafana_foundation_sdk.models import common as styles
from grafana_foundation_sdk.models import dashboard as models
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

from stream_detector.service.metric_catalogue import READY, Metric

Panel: TypeAlias = bargauge.Panel | stat.Panel | table.Panel | timeseries.Panel
AnyPanel = TypeVar("AnyPanel", bargauge.Panel, stat.Panel, table.Panel, timeseries.Panel)

SCOPE = 'job="$job", instance=~"$instance"'
SEVERITY_COLOURS = {"info": "blue", "warning": "orange", "critical": "red"}
_DATASOURCE = styles.DataSourceRef(type_val="prometheus", uid="$datasource")
_TAG = "stream-detector"
_LATEST = common.ReduceDataOptions().calcs(["lastNotNull"])


def series(metric: Metric, *matchers: str, suffix: str = "") -> str:
    return f"{metric.name}{suffix}{{{', '.join([SCOPE, *matchers])}}}"


def rate(metric: Metric, *matchers: str, suffix: str = "") -> str:
    return f"rate({series(metric, *matchers, suffix=suffix)}[$__rate_interval])"


def quantile(share: float, histogram: Metric) -> str:
    return f"histogram_quantile({share}, sum by (le) ({rate(histogram, suffix='_bucket')}))"


def number(
    title: str, description: str, query: str, unit: str = "short", colours: Mapping[float, str] | None = None
) -> stat.Panel:
    """`colours` gives the colour from each value upwards."""
    return (
        _described(stat.Panel(), title, description, unit, [_query(query).instant()])
        .span(4)
        .height(4)
        .reduce_options(_LATEST)
        .graph_mode(styles.BigValueGraphMode.NONE)
        .color_mode(styles.BigValueColorMode.VALUE)
        .thresholds(_steps("green" if colours else "text", colours or {}))
    )


def name(title: str, description: str, query: str, legend: str) -> stat.Panel:
    return (
        number(title, description, query, "none")
        .targets([_query(query).instant().legend_format(legend).ref_id("A")])
        .text_mode(styles.BigValueTextMode.NAME)
    )


def chart(
    title: str, description: str, unit: str, lines: Mapping[str, str], limit: float | None = None
) -> timeseries.Panel:
    """`lines` has a query for each legend. `limit` is drawn as a dashed line."""
    queries = [_query(query).range().legend_format(legend) for legend, query in lines.items()]
    legend = common.VizLegendOptions().show_legend(True).display_mode(styles.LegendDisplayMode.LIST)
    tooltip = common.VizTooltipOptions().mode(styles.TooltipDisplayMode.MULTI)
    panel = (
        _described(timeseries.Panel(), title, description, unit, queries)
        .span(8)
        .height(8)
        .axis_soft_min(0)
        .fill_opacity(8)
        .color_scheme(dashboard.FieldColor().mode(models.FieldColorModeId.PALETTE_CLASSIC))
        .legend(legend.placement(styles.LegendPlacement.BOTTOM))
        .tooltip(tooltip.sort(styles.SortOrder.DESCENDING))
    )
    if limit is not None:
        dashed = common.GraphThresholdsStyleConfig().mode(styles.GraphThresholdsStyleMode.DASHED)
        panel.thresholds(_steps("transparent", {limit: "red"})).thresholds_style(dashed).axis_soft_max(limit)
    return panel


def by_severity(panel: timeseries.Panel) -> timeseries.Panel:
    for severity, colour in SEVERITY_COLOURS.items():
        panel.override_by_name(severity, properties({"color": {"mode": "fixed", "fixedColor": colour}}))
    return panel.stacking(common.StackingConfig().mode(styles.StackingMode.NORMAL)).fill_opacity(40)


def bars(title: str, description: str, query: str, legend: str) -> bargauge.Panel:
    return (
        _described(
            bargauge.Panel(), title, description, "short", [_query(query).instant().legend_format(legend)]
        )
        .span(8)
        .height(8)
        .min(0)
        .decimals(0)
        .reduce_options(_LATEST)
        .orientation(styles.VizOrientation.HORIZONTAL)
        .display_mode(styles.BarGaugeDisplayMode.BASIC)
        .thresholds(_steps("blue", {}))
    )


def listing(title: str, description: str, columns: Mapping[str, str], *queries: str) -> table.Panel:
    """`columns` has a heading for each label. Query A's value is `Value #A` if there are several."""
    targets = [_query(query).instant().format(PromQueryFormat.TABLE) for query in queries]
    transformations = {
        "merge": {},
        "filterFieldsByName": {"include": {"names": list(columns)}},
        "organize": {"indexByName": dict(zip(columns, count())), "renameByName": columns},
    }
    severities = worded({severity: (severity, colour) for severity, colour in SEVERITY_COLOURS.items()})
    coloured = {"mappings": severities, "custom.cellOptions": {"type": "color-text"}, "custom.width": 90}
    return (
        _described(table.Panel(), title, description, "none", targets)
        .transformations(
            [models.DataTransformerConfig(kind, options=options) for kind, options in transformations.items()]
        )
        .cell_height(styles.TableCellHeight.SM)
        .no_value("None")
        # Under any other unit, Grafana shows a name such as 0042 or 10.10 as a number.
        .override_by_field_type("string", properties({"noValue": "-", "unit": "string"}))
        .override_by_name("Severity", properties(coloured))
    )


def worded(words: Mapping[str, tuple[str, str | None]]) -> list[models.ValueMapping]:
    """Shows each value as a text in a colour."""
    return [models.ValueMap({value: models.ValueMappingResult(*shown) for value, shown in words.items()})]


def frame(title: str, description: str, rows: Mapping[str, Sequence[Panel]]) -> models.Dashboard:
    others = dashboard.DashboardLink("Dashboards").type(models.DashboardLinkType.DASHBOARDS).tags([_TAG])
    others.build().placement = None  # the default hides the link in a menu
    everything = models.VariableOption(text="All", value="$__all")
    board = (
        dashboard.Dashboard(f"Stream Detector: {title}")
        .uid(f"{_TAG}-{title.lower()}")
        .description(description)
        .tags([_TAG])
        .time("now-1h", "now")
        .refresh("15s")
        .tooltip(models.DashboardCursorSync.CROSSHAIR)
        .link(others.include_vars(True).keep_time(True))
        .with_variable(dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus"))
        .with_variable(_variable("job", READY.name))
        .with_variable(
            _variable("instance", f'{READY.name}{{job="$job"}}')
            .multi(True)
            .include_all(True)
            .all_value(".+")
            .current(everything)
        )
    )
    ids = count(1)
    for heading, panels in rows.items():
        board.with_row(dashboard.Row(heading).id(next(ids)))
        for panel in panels:
            board.with_panel(panel.id(next(ids)))
    return board.build()


def _described(
    panel: AnyPanel, title: str, description: str, unit: str, queries: Sequence[prometheus.Dataquery]
) -> AnyPanel:
    for letter, query in zip(ascii_uppercase, queries, strict=False):
        panel.with_target(query.ref_id(letter))
    return panel.title(title).description(description).unit(unit).datasource(_DATASOURCE)


def _query(expression: str) -> prometheus.Dataquery:
    return prometheus.Dataquery().expr(expression).datasource(_DATASOURCE)


def _variable(label: str, selector: str) -> dashboard.QueryVariable:
    return (
        dashboard.QueryVariable(label)
        .label(label.capitalize())
        .datasource(_DATASOURCE)
        .query(f"label_values({selector}, {label})")
        .refresh(models.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(models.VariableSort.ALPHABETICAL_ASC)
    )


def _steps(base: str, colours: Mapping[float, str]) -> dashboard.ThresholdsConfig:
    steps = [models.Threshold(None, base), *(models.Threshold(*step) for step in colours.items())]
    return dashboard.ThresholdsConfig().mode(models.ThresholdsMode.ABSOLUTE).steps(steps)


def properties(values: Mapping[str, object]) -> list[models.DynamicConfigValue]:
    return [models.DynamicConfigValue(*entry) for entry in values.items()]
