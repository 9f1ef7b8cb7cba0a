"""Whether a new model is noisier or blinder than the current one, on the same recent events."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from stream_detector.arrays import Flags, Integers
from stream_detector.events.schema import FieldType
from stream_detector.model.model import Model
from stream_detector.signals.training_set import ROW
from trainer.replay import Replay, as_events
from trainer.retraining.planting import plan, planted

_MOST_ROWS, _MOST_CELLS = 20_000, 1_000_000
_NOISIER = 3
"""A noisier model raises this many times the alerts of the current one, and of the alert rate."""
_ALERTS_BY_CHANCE, _INCIDENTS_BY_CHANCE = 10, 5
_NOISY_SHARE = 0.1
"""Past this share of flagged events, it no longer helps that the alerts fall into few incidents."""
_BLINDER, _BLINDER_BY_CHANCE = 3, 20
"""A blinder model needs an anomaly this many times larger before it flags it.

The second factor holds where nothing in history is suspect. Two honest models of a short or heavy-tailed
history can differ tenfold, and one lucky model must not keep all its successors out.
"""
_STANDARD_ERRORS = 3


def recent_rows(normal: Integers, width: int) -> Integers:
    """Of the places of the normal events in time order, those to try models on: at most the later half."""
    return normal[-max(min(len(normal) // 2, _MOST_ROWS, _MOST_CELLS // width), 1) :]


class Contestant:
    """A model that has seen history up to the recent events, and can judge those again and again."""

    def __init__(self, replay: Replay, normal: Iterable[pl.DataFrame], recent: Integers) -> None:
        self.model, self.alert_rate = replay.model, replay.alert_rate
        self._detector = replay.detector()
        parts = []
        for columns in normal:
            is_recent = np.isin(columns[ROW].to_numpy(), recent)
            self._detector.detect(as_events(columns.filter(~is_recent)))
            parts.append(columns.filter(is_recent))
        self.events = pl.concat(parts)
        self._state = self._detector.checkpoint(0)
        verdicts = self._detector.detect(as_events(self.events))
        self.flagged = verdicts.flagged
        self.alerts, self.incidents = len(verdicts.flags), len({flag.incident.id for flag in verdicts.flags})

    def judge(self, plants: pl.DataFrame) -> Flags:
        """Whether each plant is flagged."""
        self._detector.restore(0, self._state)
        verdicts = self._detector.detect(as_events(planted(self.events, plants)))
        return np.asarray(verdicts.flagged[plants["row"].to_numpy()])


@dataclass(frozen=True)
class Trial:
    planted: int
    caught_before: int
    caught_now: int
    noisier: str | None
    blinder: str | None
    """The evidence, if the new model is."""


def run_trial(current: Contestant, new: Contestant, suspects: set[str]) -> Trial:
    """Both must hold the same events. `suspects` are the fields that history may have taught wrongly."""
    shared = sorted(measured_fields(current.model).items() & measured_fields(new.model).items())
    numbers = [field for field, its_type in shared if its_type is FieldType.NUMBER]
    # An unseen value has no size, so a slight change can lose them all. That counts only in a suspect field.
    categories = [field for field, its_type in shared if its_type is FieldType.CATEGORY and field in suspects]
    rounds = [
        plants.with_columns(before=current.judge(plants), now=new.judge(plants))
        for plants in plan(new.events, numbers, categories, new.model.roles)
    ]
    if not rounds:
        return Trial(0, 0, 0, _noisier(current, new), None)
    outcomes = pl.concat(rounds)
    # An event that is flagged as it was says nothing of the plant.
    outcomes = outcomes.filter(~(current.flagged | new.flagged)[outcomes["row"].to_numpy()])
    return Trial(
        outcomes.height,
        int(outcomes["before"].sum()),
        int(outcomes["now"].sum()),
        _noisier(current, new),
        next(_blind_spots(outcomes, suspects), None),
    )


def measured_fields(model: Model) -> dict[str, FieldType]:
    roles = model.roles
    named = {*roles.entity, roles.id, roles.time, roles.channel, *model.schema.optional}
    return {field: its_type for field, its_type in model.schema.fields.items() if field not in named}


def _noisier(current: Contestant, new: Contestant) -> str | None:
    """One odd stretch raises many alerts by chance, so the incidents must have grown too."""
    events = new.events.height
    expected = new.alert_rate * events
    more_alerts = new.alerts > _NOISIER * max(current.alerts, expected) + _ALERTS_BY_CHANCE
    more_incidents = new.incidents > _NOISIER * max(current.incidents, expected) + _INCIDENTS_BY_CHANCE
    if more_alerts and (more_incidents or new.alerts > _NOISY_SHARE * events):
        return (
            f"it is noisier: of the latest {events:,} normal events it flags {new.alerts:,},"
            f" and the current model {current.alerts:,}"
        )
    return None


def _blind_spots(outcomes: pl.DataFrame, suspects: set[str]) -> Iterator[str]:
    """Each field apart, worst first, and then all numbers together, for a table with few plants in each."""
    outcomes = outcomes.with_columns(lost=pl.col("before").cast(pl.Int64) - pl.col("now"))
    groups = outcomes.partition_by("field", "channel", "direction")
    for group in sorted(groups, key=lambda group: -group["lost"].sum()):
        field, channel = group["field"][0], group["channel"][0]
        if _is_blinder(group, _BLINDER if field in suspects else _BLINDER_BY_CHANCE):
            yield _evidence(group, f"{field!r} of {channel!r}" if channel else repr(field))

    if (raised := outcomes.filter(direction=1)).height:
        raised = raised.with_columns(pl.col("doublings") / raised.select("field", "channel").n_unique())
        if _is_blinder(raised, _BLINDER if suspects >= set(raised["field"]) else _BLINDER_BY_CHANCE):
            yield _evidence(raised, "its numbers")


def _is_blinder(plants: pl.DataFrame, factor: float) -> bool:
    """`lost` is 1 for a plant that only the current model catches, and -1 for one that only the new does.

    A sign test (McNemar's) rules out chance. Sizes are evenly spread on a logarithmic scale, so the net loss
    measures how far the smallest size that is caught has moved.
    """
    lost = plants["lost"].to_numpy()
    if lost.sum() <= _STANDARD_ERRORS * np.sqrt(np.count_nonzero(lost)):
        return False
    return plants["direction"][0] == 0 or bool(lost @ plants["doublings"].to_numpy() > np.log2(factor))


def _evidence(plants: pl.DataFrame, subject: str) -> str:
    missed, example = plants.filter(lost=1), "a value that it has never seen"
    if plants["direction"][0]:
        worst = missed.sort((pl.col("planted") - pl.col("original")).abs()).row(-1, named=True)
        example = f"{worst['planted']:.6g} in place of {worst['original']:.6g}"
    return (
        f"it is blinder: of the {plants['before'].sum()} anomalies planted in {subject} that the"
        f" current model catches, it misses {missed.height}, such as {example}"
    )
