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

    def shortened(name: str) -> pl.Expr:
        return (pl.col(name).str.head(LONGEST_TEXT) if name in table else pl.lit(None, pl.String)).alias(name)

    time = (
        pl.col("time").dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ") if "time" in table else pl.lit(None, pl.String)
    )
    scores = (
        table.with_columns(places)
        .filter(verdicts.scored)
        .select(
            shortened("id"),
            shortened("entity"),
            time.alias("time"),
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
