"""Short ways to decode and read, for the tests of this package."""

import json

import polars as pl

from stream_detector.events.decoding.decoder import Decoder
from stream_detector.events.decoding.raw_records import Records
from stream_detector.events.schema import Schema
from stream_detector.events.source import open_source
from stream_detector.packed import Packed
from stream_detector.settings.reading import ReadingSettings


def records(*values):
    return Records.of(Packed.of([v if isinstance(v, bytes) else json.dumps(v).encode() for v in values]))


def decode(fields, *values, schemas=None):
    return Decoder(Schema(fields=fields), schemas).decode(records(*values))


def outcomes(*batches):
    """Each row's values, or the reason it was rejected."""
    return [
        events.rejected[at].reason if at in events.rejected else row
        for events in batches
        for at, row in enumerate(events.columns.rows())
    ]


def read(what, fields, **settings):
    return outcomes(*open_source(what, ReadingSettings(**settings)).events(Schema(fields=fields)))


def sample(what):
    return pl.concat(open_source(what).frames(), how="diagonal_relaxed")
