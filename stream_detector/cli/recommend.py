"""`stream-detector recommend`."""

import sys

from stream_detector.cli.printing import print_table
from stream_detector.events.files.table_writer import table_writer
from stream_detector.settings.commands import Recommend
from trainer.recommendations.ranking import recommendation_batches


def main(settings: Recommend) -> None:
    batches = recommendation_batches(
        settings.model, settings.for_entities, top=settings.top, redact_key=settings.redact_key
    )
    if not settings.output:
        for table in batches:
            print_table(table.columns, [(*row[:-1], f"{row[-1]:.3g}") for row in table.iter_rows()])
        return
    rows = 0
    with table_writer(settings.output) as write:
        for table in batches:
            write(table)
            rows += table.height
    print(f"Wrote {rows:,} recommendations to {settings.output}.", file=sys.stderr)
