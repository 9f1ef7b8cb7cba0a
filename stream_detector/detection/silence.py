"""Noticing a sensor that reported regularly and stopped."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from stream_detector.arrays import Flags, Floats, Hashes, Integers, Tensors
from stream_detector.compiled import compiled
from stream_detector.features.entities import Entities, EntityTable
from stream_detector.features.hashing import anonymous, name_entities
from stream_detector.features.shortening import shortened_column
from stream_detector.model.model import Model

ALLOWED_GAPS = 4.0
"""A sensor is silent after this many times its longest recent gap."""
NAME_BYTES = 128
_SHORTEST_GAP = 1.0
_GAPS_TO_LEARN = 4
_RETIRED_SECONDS, _RETIRED_GAPS = 86_400, 100
_UNSEEN = -1

_BLANK: Tensors = {
    "name": np.zeros(NAME_BYTES, np.uint8),
    "offset": np.array(_UNSEEN, np.int64),
    "reported": np.array(np.nan),  # by the sensor's own clock
    "heard": np.array(np.nan),  # by the service's clock; NaN until the next check
    "longest_gap": np.array(_SHORTEST_GAP),
    "watched_for": np.array(0.0),
    "silent": np.array(False),
}


@dataclass(frozen=True)
class Silence:
    name: str | None
    offset: int
    heard: float
    """When its last event was read, in seconds since 1970."""
    usual_gap: float


class SilenceWatch:
    """Learns a sensor's rhythm from its own clock, but counts silence from when its last event was *read*.

    So neither a backlog nor a wrong clock looks like silence. A gateway that holds readings back for several
    times their interval does.
    """

    def __init__(self, model: Model, capacity: int, saved: Entities | None = None) -> None:
        self._roles, self._rhythms, self.checked = model.roles, model.rhythms, -np.inf
        self.table = EntityTable(_BLANK, capacity, saved=saved)
        if saved:  # release 0.1.0 watched events with no entity as one sensor, which will not be heard again
            state, unnamed = self._in_use(), anonymous(self.table.snapshot().hashes, model.roles.entity)
            state["watched_for"][unnamed], state["silent"][unnamed] = 0, False

    def hear(self, columns: pl.DataFrame, entities: Hashes, offsets: Integers) -> None:
        if not (named := ~anonymous(entities, self._roles.entity)).all():
            columns, entities, offsets = columns.filter(named), entities[named], offsets[named]
        state = self.table.state
        for rows, slots in self.table.visit(entities):
            if len(new := np.flatnonzero(state["offset"][slots] == _UNSEEN)):
                _, first = np.unique(slots[new], return_index=True)
                names = name_entities(columns[rows][new[first]], self._roles.entity).fill_null("")
                padded = np.array(
                    shortened_column(names, NAME_BYTES).cast(pl.Binary).to_list(), f"S{NAME_BYTES}"
                )
                state["name"][slots[new[first]]] = padded.view(np.uint8).reshape(-1, NAME_BYTES)
            state["offset"][slots] = offsets[rows]
            state["heard"][slots], state["silent"][slots] = np.nan, False
            if self._roles.time:
                self._learn(slots, columns[self._roles.time][rows].to_numpy() / 1e6)

    def check(self, now: float) -> list[Silence]:
        """The sensors that have fallen silent since the last check.

        All events up to `now` must have been heard.
        """
        state, self.checked = self._in_use(), now
        fresh = np.flatnonzero(np.isnan(state["heard"])).astype(np.int32)
        state["heard"][fresh] = now
        if not self._roles.time:
            self._learn(fresh, np.full(len(fresh), now))
        regular = state["watched_for"] >= _GAPS_TO_LEARN * state["longest_gap"]
        newly = regular & ~state["silent"] & (now - state["heard"] > ALLOWED_GAPS * state["longest_gap"])
        if self._rhythms:  # only the few that seem silent are looked up
            suspects = np.flatnonzero(newly)
            usual = self._rhythms.of(self.table.snapshot().hashes[suspects])
            state["longest_gap"][suspects] = np.maximum(state["longest_gap"][suspects], usual)
            state["watched_for"][suspects] = np.maximum(
                state["watched_for"][suspects], _GAPS_TO_LEARN * usual
            )
            newly[suspects] = now - state["heard"][suspects] > ALLOWED_GAPS * usual
        state["silent"] |= newly
        return self._described(newly)

    def silent(self) -> list[Silence]:
        """Less those gone so long that they are taken as retired. Their alerts went out when they stopped."""
        state = self._in_use()
        patience = np.maximum(_RETIRED_GAPS * state["longest_gap"], _RETIRED_SECONDS)
        return self._described(state["silent"] & (self.checked - state["heard"] <= patience))

    def _in_use(self) -> Tensors:
        return {name: rows[: self.table.size] for name, rows in self.table.state.items()}

    def _described(self, chosen: Flags) -> list[Silence]:
        slots = np.flatnonzero(chosen)
        state = self.table.state
        names = state["name"][slots].view(f"S{NAME_BYTES}").ravel().tolist()
        details = (state[name][slots].tolist() for name in ("offset", "heard", "longest_gap"))
        return [
            Silence(name.decode(errors="ignore") or None, *rest)
            for name, *rest in zip(names, *details, strict=True)
        ]

    def _learn(self, slots: Integers, times: Floats) -> None:
        state = self.table.state
        _learn_gaps(slots, times, state["reported"], state["longest_gap"], state["watched_for"])


@compiled
def _learn_gaps(
    slots: Integers, times: Floats, reported: Floats, longest: Floats, watched_for: Floats
) -> None:
    for row, slot in enumerate(slots):
        gap = times[row] - reported[slot]
        reported[slot] = times[row]
        if not gap > 0:
            continue
        if watched_for[slot] >= _GAPS_TO_LEARN * longest[slot]:
            gap = min(gap, 2 * longest[slot])  # an outage is not the new rhythm
        watched_for[slot] += gap
        if gap > _SHORTEST_GAP / 4:  # the readings of one burst say nothing of the rhythm
            longest[slot] = max(gap, 0.98 * longest[slot], _SHORTEST_GAP)
