"""Today's sensor signals and state from what format 1 stored, so that a model works without retraining.

Format 1 kept an offset and a scale for each series, and for each channel a season, linear relations and the
spread of several statistics. Those spreads stand in for the peaks until each series has learned its own.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from stream_detector.arrays import Array, Floats, Tensors
from stream_detector.features.week import Week
from stream_detector.signals.novelty import MEMORY, Novelty
from stream_detector.signals.sensors.level import Level, Shift
from stream_detector.signals.sensors.new_device import NewDevice, fleet_limits
from stream_detector.signals.sensors.outages import FEWEST_CHANGES, Dead, Stuck
from stream_detector.signals.sensors.peaks import BLOCK, CALM, MARGIN
from stream_detector.signals.sensors.readings import Layout, Readings
from stream_detector.signals.sensors.relations import PARTNERS, Relations
from stream_detector.signals.sensors.scaling import SETTLED_READINGS, Scaling
from stream_detector.signals.sensors.seasons import (
    DAY_CODE,
    WEEK_BINS,
    WEEK_CODE,
    Seasons,
    day_bins_for,
    encoded,
)
from stream_detector.signals.sensors.step import Step
from stream_detector.signals.signal import Signal

_ARRIVAL = np.dtype([("value", "f8"), ("time", "f8"), ("gap", "f4"), ("run", "f4")])
_AFTER_OFFSET = "scale readings event level forecast fallback blame oddity shift discord trend noise"
_SERIES = np.dtype([("offset", "f8"), *((name, "f4") for name in _AFTER_OFFSET.split())])
_LEVEL, _RELATION, _STEP, _SHIFT, _DISCORD, _, _, _FIRST = range(8)
"""The columns of format 1's `spreads`, `freedoms` and `cautions`."""
_SHARE = 0.25
"""Of the threshold that one statistic had to reach, since a fault raised several."""
_LIMIT_IN_SPREADS = (4, 10)
_ESTABLISHED = 2000
"""The readings and swings that a series is credited with. The doubt in a spread is already in its caution."""


@dataclass(frozen=True)
class Format1Sensors:
    stored: dict[str, Any]
    """The model's `context`."""
    tensors: Tensors
    categories: list[str]
    habits: Tensors
    threshold: float
    """The summed surprise at which the model flagged an event."""

    def layout_text(self) -> str:
        """What a checkpoint's `layout` said if its state fitted this model."""
        channels, counters = self._layout().hashes.tolist(), self._trait("nature").astype(bool).tolist()
        return repr((self.stored["numbers"], self.stored["roles"]["time"], channels, counters, _SERIES.names))

    def signals(self) -> list[Signal]:
        layout, roles = self._layout(), self.stored["roles"]
        profiles = {name: self.tensors[tensor] for name, tensor in self.stored["profiles"].items()}
        scale, known = self._trait("scale"), profiles["readings"] > 0
        scaling = Scaling.with_layout(
            layout,
            devices=profiles["devices"],
            offsets=np.vstack([np.where(known, profiles["offsets"], np.nan), np.full(layout.size, np.nan)]),
            scales=np.vstack([np.where(known, profiles["scales"], scale), scale]),
        )
        unused = (0, 0), (0, PARTNERS - self._trait("partners").shape[1])
        partners, weights = np.pad(self._trait("partners"), unused), np.pad(self._trait("weights"), unused)
        limits = fleet_limits(3.0 * self._trait("spreads")[:, _FIRST] * scale, known.sum(axis=0))
        gaps = self.habits["arrivals"].view(_ARRIVAL)["gap"]
        seasons = Seasons.with_layout(
            layout,
            zone=roles["time_zone"],
            week=Week.model_validate(self.stored["week"], context=self.tensors),
            day_bins=day_bins_for(float(np.median(gaps[gaps > 0])) if gaps.any() else 0),
            units=scale * self.deviations().astype(np.float64),
        )
        signals = [
            Readings(layout=layout, series=layout.checksum),
            scaling,
            Novelty(
                fields=self.categories,
                entity=" and ".join(roles["entity"]) or "series",
                rates=np.ones((len(self.categories), MEMORY + 1)),
            ),
            Level.with_layout(layout),
            Shift.with_layout(layout),
            seasons if roles["time"] else None,
            Step.with_layout(layout),
            Relations.with_weights(
                scaling, partners, weights.astype(float), self._trait("fresh_for").astype(float)
            ),
            NewDevice.with_layout(layout, centres=self._trait("offset"), limits=limits)
            if roles["entity"]
            else None,
            Stuck.with_layout(layout),
            Dead.with_layout(layout),
        ]
        return [signal for signal in signals if signal is not None]

    def deviations(self) -> Floats:
        """Each series' standard deviation in units of its scale, season included."""
        return np.asarray(np.hypot(self._trait("spreads")[:, _LEVEL], self._season().std(axis=0)))

    def state(self, old: Tensors, signals: list[Signal]) -> Tensors:
        """The devices' state, by key. What format 1 did not have starts blank."""
        series, arrivals = old["series"].view(_SERIES), old["arrivals"].view(_ARRIVAL)
        own = {
            type(signal): {
                name: np.repeat(row[None], len(series), axis=0) for name, row in signal.state.items()
            }
            for signal in signals
        }
        offset, scale, known = series["offset"], series["scale"], series["readings"] > 0

        latest, runs = own[Readings]["latest"], own[Stuck]["runs"]
        latest["value"], latest["time"], latest["usual_gap"] = (
            arrivals["value"],
            arrivals["time"],
            arrivals["gap"],
        )
        latest["resolution"] = (arrivals["run"] > 0) * np.maximum(0.01 * scale * self._peak(_STEP), 1e-30)
        own[Readings]["unseen_channels"][:] = old["unseen_channels"]
        own[Scaling]["offsets"]["mean"] = offset
        own[Scaling]["offsets"]["readings"] = series["readings"].clip(max=SETTLED_READINGS)
        runs["length"], runs["at_zero"] = arrivals["run"].clip(max=65_535), arrivals["value"] == 0
        runs["longest"] = self._trait("longest_runs").max(axis=1, keepdims=True).clip(max=65_535)
        runs["changes"] = FEWEST_CHANGES * (self._trait("run_rarity") > 0)
        if NewDevice in own:
            own[NewDevice]["readings"][:] = BLOCK * known

        def seed(peaks: Array, centre: Floats | float, peak: Floats) -> None:
            peaks["centre"], peaks["peaks"], peaks["calm"] = centre, (peak * scale * known)[..., None], CALM
            peaks["readings"] = peaks["swings"] = _ESTABLISHED * known

        def seed_average(
            state: Tensors, view: str, centre: Floats | float, peak: Floats, value: Floats
        ) -> None:
            seed(state[view], centre, peak)
            average = state[f"{view}_average"]
            average["slow"], average["fast"], average["noise"] = (
                value * scale,
                value * scale,
                self._peak(_STEP) * scale / 3,
            )

        def seed_changes(state: Tensors, view: str, forecast: Floats | float, step: Floats) -> None:
            """A mean step is about a third of their peak, and so is the peak of their moving average."""
            state["forecasts"]["forecast"], state["forecasts"]["spread"] = forecast, step * scale * known / 3
            seed_average(state, view, step * scale / 3, step / 3, np.zeros(scale.shape))

        season = self._season()
        swing = abs(season).max(axis=0)
        seed(own[Level]["level"], offset, self._peak(_LEVEL) + swing)
        seed_average(own[Shift], "shift", offset, self._peak(_SHIFT) + swing, series["shift"])
        seed(own[Step]["step"], 0.0, self._peak(_STEP))
        seed_changes(own[Step], "noise", offset + series["forecast"] * scale, self._peak(_STEP))
        # If a fault is open, the series' return to its offset must not count as a step.
        faulty = abs(series["forecast"]) > MARGIN * self._peak(_LEVEL)
        own[Step]["forecasts"]["fallback"] = -series["forecast"] * scale * faulty
        if Relations in own:
            # Format 1 related the readings less their seasons, so what the seasons leave over is allowed too.
            implied = (season[:, self._trait("partners")] * self._trait("weights")).sum(axis=2)
            leftover = abs(season - implied).max(axis=0)
            seed(own[Relations]["relation_step"], 0.0, self._peak(_RELATION))
            seed_average(
                own[Relations], "relation_shift", 0.0, self._peak(_DISCORD) + leftover, series["discord"]
            )
            seed_changes(own[Relations], "relation_noise", 0.0, self._peak(_RELATION) + leftover)
        for signal in signals:
            if isinstance(signal, Seasons):
                seed(own[Seasons]["season"], offset, self._peak(_LEVEL))
                self._seed_seasons(own[Seasons], signal, offset, scale * known)
        return {
            signal.state_keys[name]: rows for signal in signals for name, rows in own[type(signal)].items()
        }

    def _seed_seasons(self, state: Tensors, signal: Seasons, offset: Floats, scale: Floats) -> None:
        """Split format 1's profile of the week into a daily profile and what it leaves of each hour."""
        season, bins = self._season(), signal.day_bins
        by_day = season[np.arange(7 * bins) * len(season) // (7 * bins)].reshape(7, bins, -1)
        daily = by_day.mean(axis=0)
        left = (by_day - daily).reshape(7 * bins, -1)
        weekly = left[(2 * np.arange(WEEK_BINS) + 1) * len(left) // (2 * WEEK_BINS)]
        factors = scale / signal.units
        for place, (name, profile, code) in enumerate(
            (("daily", daily, DAY_CODE), ("weekly", weekly, WEEK_CODE))
        ):
            state[name][:] = encoded(profile.T * factors[..., None], code)
            moments = state["profiles"][..., place]
            moments["covariance"] = moments["variance"] = profile.var(axis=0) * factors**2
        seasons = state["seasons"]
        seasons["level"], seasons["days"] = offset, 14 * (scale > 0) * season.any()
        seasons["spread"] = self._trait("spreads")[:, _LEVEL] * factors

    def _peak(self, statistic: int) -> Floats:
        """In units of the scale: the peak whose limit is about where format 1 would have flagged this
        statistic.

        Its surprise was that of Student's t, `(freedom + 1) / 2 * log(1 + t ** 2 / freedom) - 2`.
        """
        spread, freedom, caution = (
            self._trait(name)[:, statistic] for name in ("spreads", "freedoms", "cautions")
        )
        exponent = 2 * (self.threshold * _SHARE + 2) / (freedom + 1)
        flagged_at = np.sqrt(freedom * np.expm1(exponent.clip(max=50))).clip(*_LIMIT_IN_SPREADS)
        return np.asarray(flagged_at / MARGIN * spread * np.sqrt(caution))

    def _layout(self) -> Layout:
        return Layout(
            fields=self.stored["numbers"],
            channel=self.stored["roles"]["channel"],
            channels=[],
            hashes=self.tensors[self.stored["channels"]],
            natures=self._trait("nature"),
        )

    def _season(self) -> Floats:
        return self.tensors[self.stored["seasons"]]

    def _trait(self, name: str) -> Array:
        return self.tensors[self.stored["traits"][name]]
