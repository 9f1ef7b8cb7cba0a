"""`stream-detector encode`."""

import sys

from stream_detector.cli.sources import open_events
from stream_detector.events.files.table_writer import table_writer
from stream_detector.settings.commands import Encode
from stream_detector.settings.options import EncodingOptions
from trainer.latent_codes import code_batches


def main(settings: Encode, events: str) -> None:
    source = open_events([events], settings, settings.output)
    rows = rejected = 0
    with table_writer(settings.output) as write:
        for table in code_batches(source, settings.model, **settings.given(EncodingOptions)):
            write(table)
            rows, rejected = rows + table.height, rejected + table["z0"].null_count()
    gaps = f" Rejected events leave {rejected:,} of them empty; `score` says why." if rejected else ""
    print(f"Wrote {rows:,} rows to {settings.output}.{gaps}", file=sys.stderr)
