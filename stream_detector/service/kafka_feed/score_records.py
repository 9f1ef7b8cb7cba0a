"""Every scored event as a record for the scores topic, made on whole columns."""

import polars as pl

from stream_detector.detection.verdicts import Verdicts
from stream_detector.packed import Packed

LONGEST_TEXT = 1000
"""Ids and entities are cut to this many characters, so that no event makes a record too large to publish."""


def score_records(verdicts: Verdicts, model: str) -> tuple[Packed, Packed]:
    """Keys and values. Rejected events have none, since they are dead letters."""
    events, table = verdicts.events, verdicts.table()
    places = [pl.Series("partition", events.partitions), pl.Series("offset", events.offsets)]
    absent = {name: pl.lit(None, pl.String) for name in ("id", "entity", "time") if name not in table}
    time = pl.col("time").dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ") if "time" in table else "time"
    scores = (
        table.with_columns(*places, **absent)
        .filter(verdicts.scored)
        .select(
            pl.col("id", "entity").str.head(LONGEST_TEXT),
            time,
            pl.struct(pl.lit(verdicts.stream.topic).alias("topic"), "partition", "offset").alias("source"),
            "score",
            "threshold",
            "flagged",
            "top_field",
            model=pl.lit(model),
            group=pl.lit(verdicts.stream.group),
        )
    )
    return Packed.of_texts(scores["entity"]), Packed.of_lines(scores.write_ndjson().encode())
