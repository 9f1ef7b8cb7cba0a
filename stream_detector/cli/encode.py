"""`stream-detector encode`."""

import sys

from stream_detector.cli.settings import Settings, required
from stream_detector.cli.sources import open_events
from stream_detector.events.files.table_writer import TableWriter
from trainer.codes import EncodingOptions, code_batches


def main(settings: Settings, events: str) -> None:
    model, output = required(settings.model, "model"), required(settings.output, "output")
    rows = rejected = 0
    with TableWriter(output) as writer:
        for table in code_batches(open_events([events], settings), model, **settings.given(EncodingOptions)):
            writer.write(table)
            rows, rejected = rows + table.height, rejected + table["z0"].null_count()
    gaps = f" Rejected events leave {rejected:,} of them empty; `score` says why." if rejected else ""
    print(f"Wrote {rows:,} rows to {output}.{gaps}", file=sys.stderr)
