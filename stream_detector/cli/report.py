"""`stream-detector report`."""

import sys

from stream_detector.cli.settings import Settings, required
from stream_detector.cli.sources import open_events
from trainer.report.page import write_report
from trainer.report.survey import ReportOptions


def main(settings: Settings, events: str) -> None:
    model, output = required(settings.model, "model"), required(settings.output, "output")
    source = open_events([events], settings)
    write_report(source, model, output, settings.label, **settings.given(ReportOptions))
    print(f"Wrote {output}. Open it in a browser.", file=sys.stderr)
