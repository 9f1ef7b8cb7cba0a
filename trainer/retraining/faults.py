"""Find the faults in new history with the current model, so that the next model does not learn them."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl

from stream_detector.arrays import Flags, Integers
from stream_detector.detection.detector import Detector
from stream_detector.features.hashing import hash_entities
from stream_detector.signals.training_set import ROW
from trainer.history.scoring import as_events
from trainer.history.timeline import Timeline

LASTING_ALERTS = 10
"""An incident with this many alerts is a lasting one."""
_SEVERE_RATIO = 2
"""Normal events seldom score this many times the threshold, even under drift."""
_FLOOD_WINDOW, _FLOOD_SHARE = 100, 0.2
"""A flood is 100 consecutive events of which at least 20%, plus 1.5 times the alert rate, are flagged."""


@dataclass(frozen=True)
class Faults:
    alerts: pl.DataFrame
    """Each flagged event's `ROW`, the `field` that it is blamed on, and its `ratio` of score to threshold."""
    lasting: Integers
    """The `ROW` of every event in lasting incidents and in floods of alerts, flagged or not."""
    field: str | None
    """The field that most of their alerts blame."""


def find_faults(detector: Detector, timeline: Timeline) -> Faults:
    """A weak fault is flagged only in part, so all events from its first alert to its last belong to it."""
    entity, parts, flags = detector.model.roles.entity, [], []
    for columns in timeline:
        verdicts = detector.detect(as_events(columns))
        parts.append(columns.select(ROW, entity=hash_entities(columns, entity), flagged=verdicts.flagged))
        details = {
            "incident": [flag.incident.id for flag in verdicts.flags],
            "field": [flag.field for flag in verdicts.flags],
            "ratio": (verdicts.scores / verdicts.thresholds)[verdicts.flagged],
        }
        flags.append(pl.DataFrame(details, {"incident": pl.String, "field": pl.String, "ratio": pl.Float64}))
    events = pl.concat(parts).with_row_index("position")
    alerts = events.filter("flagged").hstack(pl.concat(flags))

    lasting = _in_lasting_incidents(events, alerts)
    # A fault that is spread over many entities, such as amounts in the wrong unit, makes no lasting incident.
    lasting[~lasting] = _in_floods(events["flagged"].to_numpy()[~lasting], detector.alert_rate)
    blamed = Counter(alerts["field"].filter(lasting[alerts["position"].to_numpy()]))
    field = max(blamed, key=lambda name: blamed[name], default=None)
    return Faults(alerts.select(ROW, "field", "ratio"), events[ROW].to_numpy()[lasting], field)


def suspect_fields(faults: Faults, learned: Integers, alert_rate: float) -> set[str]:
    """The fields that have far more alerts, or severe ones, in the `learned` rows than the rate explains."""
    expected = alert_rate * len(learned)
    alerts = faults.alerts.filter(np.isin(faults.alerts[ROW].to_numpy(), learned))
    counts = alerts.group_by("field").agg(all=pl.len(), severe=(pl.col("ratio") > _SEVERE_RATIO).sum())
    too_many = (pl.col("all") > 5 * expected + 10) | (pl.col("severe") > expected + 3)
    return set(counts.filter(too_many)["field"])


def _in_lasting_incidents(events: pl.DataFrame, alerts: pl.DataFrame) -> Flags:
    incidents = alerts.group_by("incident", "entity").agg(
        pl.len(), first=pl.min("position"), last=pl.max("position")
    )
    lasting = incidents.filter(pl.col("len") >= LASTING_ALERTS).sort("first")
    joined = events.join_asof(
        lasting, left_on="position", right_on="first", by="entity", check_sortedness=False
    )
    return (joined["position"] <= joined["last"]).fill_null(False).to_numpy(writable=True)


def _in_floods(flagged: Flags, alert_rate: float) -> Flags:
    """Marks the events from the first alert to the last of every window that has too many alerts."""
    alerts = np.flatnonzero(flagged)
    too_many = int(_FLOOD_WINDOW * (_FLOOD_SHARE + 1.5 * alert_rate))
    firsts, lasts = alerts[: 1 - too_many], alerts[too_many - 1 :]
    close = lasts - firsts < _FLOOD_WINDOW
    edges = np.zeros(len(flagged) + 1, np.int32)
    edges[firsts[close]] += 1
    edges[lasts[close] + 1] -= 1
    return edges.cumsum()[:-1].astype(np.bool_)
