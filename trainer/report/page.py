"""`report`: survey the events, draw the charts and fill in the page."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import jinja2
import polars as pl

from stream_detector.errors import UserError
from stream_detector.events.source import Readable, open_source
from stream_detector.model.folder import load
from stream_detector.settings.options import ReportOptions
from trainer.evaluation import Evaluation, backtest
from trainer.report import anomalies, charts, drawing, fields, wording
from trainer.report.atlas import lay_out
from trainer.report.components import compare
from trainer.report.survey import Survey, take_survey
from trainer.report.timeline import Span, timeline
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
    if not output.parent.is_dir() or output.is_dir():
        raise UserError(f"{output} cannot be written; name a file in a folder that exists")
    trained = load(model, options.version)
    with tempfile.TemporaryDirectory(prefix=".writing-", dir=output.parent) as scratch:
        draft = Path(scratch, output.name)
        draft.write_text(
            _page(take_survey(open_source(events, options), trained, label, options), options), "utf-8"
        )
        draft.replace(output)


def _page(survey: Survey, options: ReportOptions) -> str:
    model, scored = survey.model, survey.scored
    evaluation, incidents, span = _evaluation(survey), anomalies.incidents(survey), Span.of(scored)
    atlas, comparison = lay_out(survey, options.clusters, options.seed), compare(survey, options.seed)
    with drawing.house_style():
        images = {
            "training": charts.training_curve(model.training.curve),
            "distribution": charts.distribution(scored, labelled=scored["label"].any()),
            "timeline": timeline(scored, span, incidents, _LISTED_INCIDENTS, model.schema.time_zone),
            "map": charts.code_map(atlas),
            "components": comparison and charts.against_components(comparison),
            "precision": evaluation and charts.precision_and_recall(scored, evaluation),
        }
    return _template(model.schema.time_zone).render(
        survey=survey,
        model=model,
        images=images,
        colors=drawing,
        evaluation=evaluation,
        span=span,
        undrawn=scored.height - span.within(scored).height,
        incidents=incidents.height,
        critical=incidents.filter(pl.col("severity") == "critical").height,
        worst=incidents.head(_LISTED_INCIDENTS).to_dicts(),
        anomalies=anomalies.anomalies(survey),
        profiles=fields.profiles(survey),
        errors=fields.errors(survey),
        atlas=atlas,
        comparison=comparison,
    )


def _evaluation(survey: Survey) -> Evaluation | None:
    labels = survey.scored["label"]
    if labels.all() or not labels.any():
        return None
    return backtest(survey.scored, survey.model, survey.alert_rate, survey.rejected.total())


def _template(zone: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "said": wording.said,
        "portion": wording.portion,
        "counted": wording.counted,
        "duration": wording.duration,
        "moment": partial(wording.moment, zone=zone),
        "percent": percent,
        "grouped": "{:,}".format,
    }
    return environment.get_template("page.html")
