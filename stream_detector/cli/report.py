"""`stream-detector report`."""

import sys

from stream_detector.cli.sources import open_events
from stream_detector.settings.commands import Report
from stream_detector.settings.options import ReportOptions
from trainer.report.page import write_report


def main(settings: Report, events: str) -> None:
    source = open_events([events], settings, settings.output)
    write_report(source, settings.model, settings.output, settings.label, **settings.given(ReportOptions))
    print(f"Wrote {settings.output}. Open it in a browser.", file=sys.stderr)
