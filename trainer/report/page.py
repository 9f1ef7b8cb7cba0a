"""`report`: score the events, draw the charts and fill in the page."""

from functools import partial
from pathlib import Path
from typing import Any

import jinja2
import polars as pl

from stream_detector.atomic import replacing, require_writable
from stream_detector.errors import UserError
from stream_detector.events.source import Readable, Source, open_source
from stream_detector.model.folder import load
from stream_detector.settings.options import ReportOptions
from trainer.evaluation import Backtest, backtest
from trainer.report import charts, drawing, fields, formatting, top_anomalies
from trainer.report.code_map import map_codes
from trainer.report.collection import ReportData, collect
from trainer.report.pca_comparison import compare
from trainer.report.score_timeline import Span, timeline
from trainer.report.trace_chart import trace_chart
from trainer.report.traces import traces
from trainer.summary import percent

_LISTED_INCIDENTS = 8


def write_report(
    events: Readable, model: Path | str, output: Path | str, label: str | None = None, **settings: Any
) -> None:
    """Write one HTML file that needs no network. The settings are those of the command, such as `color_by`.

    `label` defaults to the model's, if the events have it.
    """
    options, output = ReportOptions.checked(settings), Path(output)
    if output.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"{output} is no name for a report; end it in .html")
    require_writable(output)
    trained = load(model, options.version)
    source = open_source(events, options)
    data = collect(source, trained, label, options)
    with replacing(output) as draft:
        draft.write_text(_page(source, data, options), "utf-8")


def _page(source: Source, data: ReportData, options: ReportOptions) -> str:
    model, scored = data.model, data.scored
    evaluation, incidents, span = _evaluation(data), top_anomalies.incidents(data), Span.of(scored)
    code_map, comparison = map_codes(data, options.clusters, options.seed), compare(data, options.seed)
    worst = incidents.head(_LISTED_INCIDENTS)
    with drawing.chart_style():
        plotted = [
            (trace, trace_chart(trace, model.schema.time_zone))
            for trace in traces(source, data, worst, options)
        ]
        images = {
            "training": charts.training_curve(model.training.curve),
            "distribution": charts.distribution(scored, labelled=scored["label"].any()),
            "timeline": timeline(scored, span, incidents, _LISTED_INCIDENTS, model.schema.time_zone),
            "map": charts.map_of_codes(code_map),
            "components": comparison and charts.against_components(comparison),
            "precision": evaluation and charts.precision_and_recall(scored, evaluation),
        }
    return _template(model.schema.time_zone).render(
        data=data,
        model=model,
        images=images,
        colors=drawing,
        evaluation=evaluation,
        span=span,
        undrawn=scored.height - span.within(scored).height,
        incidents=incidents.height,
        critical=incidents.filter(pl.col("severity") == "critical").height,
        worst=worst.to_dicts(),
        traces=plotted,
        anomalies=top_anomalies.anomalies(data),
        profiles=fields.profiles(data),
        errors=fields.errors(data),
        code_map=code_map,
        comparison=comparison,
    )


def _evaluation(data: ReportData) -> Backtest | None:
    labels = data.scored["label"]
    if labels.all() or not labels.any():
        return None
    return backtest(data.scored, data.model, data.alert_rate, data.rejected.total())


def _template(zone: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "value_text": formatting.value_text,
        "share_text": formatting.share_text,
        "counted": formatting.counted,
        "duration": formatting.duration,
        "time_text": partial(formatting.time_text, zone=zone),
        "percent": percent,
        "grouped": "{:,}".format,
    }
    return environment.get_template("page.html")
