"""The topic that `rekey` writes, which must take and keep every record that its source does."""

import math
import time

from stream_detector.errors import UserError
from stream_detector.service import logs
from stream_detector.transport.range_reader import RangeReader
from stream_detector.transport.topics import Topic, Topics

INHERITED = ("max.message.bytes", "retention.ms", "retention.bytes", "message.timestamp.after.max.ms")
AGE_LIMITS = ("message.timestamp.before.max.ms", "message.timestamp.difference.max.ms")
"""Lifted in the copy, since a backlog is older when it is copied than when the source took it."""
NO_LIMIT = str(2**63 - 1)
FOR_EVER = "-1"
WEEK_MS = 7 * 86_400_000


def ensure_target(topics: Topics, reader: RangeReader, source: Topic, name: str, partitions: int) -> Topic:
    """Create the copy with its source's settings, or check an existing one. `reader` reads the source."""
    if not (target := topics.find(name)):
        return topics.ensure(name, partitions, _settings_of_copy(topics, reader, source))
    config, original = topics.config(name), topics.config(source.name)
    if "compact" in config.get("cleanup.policy", ""):
        raise UserError(
            f"topic {name} is compacted, and would keep only each entity's last event;"
            " set its cleanup.policy=delete, or choose another --to"
        )
    if config and original and _retention_ms(config) < _retention_ms(original):
        logs.warning("the copy has a shorter retention.ms than its source", topic=name)
    return target


def _settings_of_copy(topics: Topics, reader: RangeReader, source: Topic) -> dict[str, str]:
    if original := topics.config(source.name):
        settings = {key: original[key] for key in INHERITED if key in original}
        settings |= {key: NO_LIMIT for key in AGE_LIMITS if key in original}
        if _retention_ms(original) == math.inf:
            settings["retention.ms"] = FOR_EVER
    else:
        # Without DescribeConfigs on the source, its oldest record is the only sign of its retention.
        settings = dict.fromkeys([*AGE_LIMITS, "message.timestamp.after.max.ms"], NO_LIMIT)
        settings["retention.ms"] = str(_oldest_age_ms(topics, reader, source) + WEEK_MS)
        logs.info("the source's settings may not be read", retention_ms_of_copy=settings["retention.ms"])
    return settings | {"cleanup.policy": "delete", "message.timestamp.type": "CreateTime"}


def _retention_ms(config: dict[str, str]) -> float:
    retention = config.get("retention.ms", FOR_EVER)
    deletes = "delete" in config.get("cleanup.policy", "delete")
    return int(retention) if deletes and retention != FOR_EVER else math.inf


def _oldest_age_ms(topics: Topics, reader: RangeReader, source: Topic) -> int:
    now = round(time.time() * 1000)
    firsts = (next(reader.read(key, held), None) for key, held in topics.offset_ranges(source).items())
    stamps = (batch.timestamps for batch in firsts if batch)
    return now - min((int(some[some >= 0].min(initial=now)) for some in stamps), default=now)
