"""Compare two models on the same events. The new one must be neither noisier nor blinder (less sensitive)."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from stream_detector.arrays import Flags, Integers
from stream_detector.detection.detector import Detector
from stream_detector.events.schema import FieldType
from stream_detector.model.model import Model
from stream_detector.signals.training_set import ROW
from trainer.history.scoring import as_events
from trainer.retraining.planting import plan, with_plants

_MOST_ROWS, _MOST_CELLS = 20_000, 1_000_000
_NOISIER, _ALERTS_BY_CHANCE, _INCIDENTS_BY_CHANCE = 3, 10, 5
"""A noisier model has over 3 * max(the current model's count, the expected count) + this margin."""
_NOISY_SHARE = 0.1
"""A model that flags this share of events is noisier even if its alerts fall into few incidents."""
_BLINDER_IF_SUSPECT, _BLINDER = 3, 20
"""A blinder model needs an anomaly this many times larger before it flags it. The limit is wide in a field
that is not suspect, because two good models of a short or heavy-tailed history can differ tenfold."""


def recent_rows(normal: Integers, width: int) -> Integers:
    """The rows to compare models on: at most the later half of the `normal` rows, which are in time order."""
    return normal[-max(min(len(normal) // 2, _MOST_ROWS, _MOST_CELLS // width), 1) :]


class Backtest:
    """Scores history once, and keeps a checkpoint from which the recent events can be scored again."""

    def __init__(self, detector: Detector, normal: Iterable[pl.DataFrame], recent: Integers) -> None:
        self.detector, parts = detector, []
        for columns in normal:
            is_recent = np.isin(columns[ROW].to_numpy(), recent)
            self.detector.detect(as_events(columns.filter(~is_recent)))
            parts.append(columns.filter(is_recent))
        self.events = pl.concat(parts)
        self._state = self.detector.checkpoint(0)
        verdicts = self.detector.detect(as_events(self.events))
        self.flagged = verdicts.flagged
        self.alerts, self.incidents = len(verdicts.flags), len({flag.incident.id for flag in verdicts.flags})

    def catches(self, plants: pl.DataFrame) -> Flags:
        """Whether each planted anomaly is flagged."""
        self.detector.restore(0, self._state)
        verdicts = self.detector.detect(as_events(with_plants(self.events, plants)))
        return np.asarray(verdicts.flagged[plants["row"].to_numpy()])


def planted_outcomes(current: Backtest, new: Backtest, suspects: set[str]) -> pl.DataFrame:
    """A row for each planted anomaly, with whether it is caught `before` and `now`."""
    model = new.detector.model
    shared = sorted(measured_fields(current.detector.model).items() & measured_fields(model).items())
    numbers = [field for field, its_type in shared if its_type is FieldType.NUMBER]
    # Unseen values all score alike, so a slight change can lose them all. Only suspect fields are tried.
    categories = [field for field, its_type in shared if its_type is FieldType.CATEGORY and field in suspects]
    rounds = [
        plants.with_columns(before=current.catches(plants), now=new.catches(plants))
        for plants in plan(new.events, numbers, categories, model.roles)
    ]
    outcomes = pl.concat(rounds) if rounds else pl.DataFrame(schema={"row": int, "before": bool, "now": bool})
    # An event that is flagged without its planted anomaly tells nothing.
    return outcomes.filter(~(current.flagged | new.flagged)[outcomes["row"].to_numpy()])


def measured_fields(model: Model) -> dict[str, FieldType]:
    roles = model.roles
    named = {*roles.entity, roles.id, roles.time, roles.channel, *model.schema.optional}
    return {field: its_type for field, its_type in model.schema.fields.items() if field not in named}


def noisier(current: Backtest, new: Backtest) -> str | None:
    """The evidence, if the new model is noisier. Incidents count too, as alerts come in bursts."""
    events = new.events.height
    expected = new.detector.alert_rate * events
    more_alerts = new.alerts > _NOISIER * max(current.alerts, expected) + _ALERTS_BY_CHANCE
    more_incidents = new.incidents > _NOISIER * max(current.incidents, expected) + _INCIDENTS_BY_CHANCE
    if more_alerts and (more_incidents or new.alerts > _NOISY_SHARE * events):
        return (
            f"it is noisier: of the latest {events:,} normal events it flags {new.alerts:,},"
            f" and the current model {current.alerts:,}"
        )
    return None


def blinder(outcomes: pl.DataFrame, suspects: set[str]) -> str | None:
    """The evidence, if the new model is blinder. History may have taught it the `suspects` wrongly."""
    if outcomes.is_empty():
        return None
    outcomes = outcomes.with_columns(lost=pl.col("before").cast(pl.Int64) - pl.col("now"))
    groups = outcomes.partition_by("field", "channel", "direction")
    for group in sorted(groups, key=lambda group: -group["lost"].sum()):
        field, channel = group["field"][0], group["channel"][0]
        if _is_blinder(group, _BLINDER_IF_SUSPECT if field in suspects else _BLINDER):
            return _evidence(group, f"{field!r} of {channel!r}" if channel else repr(field))
    # A wide table has few anomalies in each field, so all its numbers are also tested together.
    if (raised := outcomes.filter(direction=1)).height:
        raised = raised.with_columns(pl.col("doublings") / raised.select("field", "channel").n_unique())
        if _is_blinder(raised, _BLINDER_IF_SUSPECT if suspects >= set(raised["field"]) else _BLINDER):
            return _evidence(raised, "its numbers")
    return None


def _is_blinder(plants: pl.DataFrame, factor: float) -> bool:
    """McNemar's test at 3 standard errors: b - c > 3 sqrt(b + c), and then the size of the loss.

    `lost` is 1 for the b anomalies that only the current model catches, and -1 for the c that only the new
    one does. Sizes are evenly spaced in log2, so the smallest size caught has doubled (b - c) * step times.
    """
    lost = plants["lost"].to_numpy()
    if lost.sum() <= 3 * np.sqrt(np.count_nonzero(lost)):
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
