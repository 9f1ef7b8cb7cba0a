"""How to train for `--kind sensors`."""

import numpy as np

from stream_detector.arrays import Array, Floats, Integers
from stream_detector.errors import UserError
from stream_detector.events.limits import MODEL_FIELDS
from stream_detector.features.hashing import MISSING
from stream_detector.features.sensors.context import Sensors
from stream_detector.features.sensors.memory import (
    GAUGE,
    LASTING,
    LEVEL,
    MEASURE,
    NOISE,
    NOTES,
    RELATION,
    STEP,
    TRAITS,
    unpack,
)
from stream_detector.features.sensors.profiles import Profiles
from stream_detector.features.sensors.week import week_shares
from trainer.history import History
from trainer.recipe import Recipe
from trainer.sensors.groups import Groups
from trainer.sensors.levels import fit_levels
from trainer.sensors.relations import choose_partners
from trainer.sensors.repeats import fit_runs, nature
from trainer.sensors.samples import Sample, take_samples
from trainer.sensors.seasons import WEEK_BINS
from trainer.sensors.spreads import correlation_time, forecast_gain, freedom, spread

_FEWEST_READINGS = 10
_BLOCKS = 20
_RELATED_ROWS = 20_000


def recipe(history: History) -> Recipe:
    blocks = np.arange(history.rows) * _BLOCKS // history.rows
    return Recipe(_Fitting(history).context(), blocks % 4 == 3)


class _Fitting:
    def __init__(self, history: History) -> None:
        self.history, self.width = history, len(history.numbers)
        self.broad, self.dense = take_samples(history)
        names, counts = np.unique(self.broad.channels, return_counts=True)
        self.channels = names[(counts >= _FEWEST_READINGS) & (names != MISSING)]
        count = len(self.channels) * self.width
        if count > MODEL_FIELDS:
            raise UserError(
                f"the history has {count} channels and a model takes {MODEL_FIELDS}; split the topic"
            )
        self.traits = np.zeros(count, TRAITS)
        for name in (
            "scale",
            "offset_spread",
            "correlation_time",
            "gain",
            "spreads",
            "freedoms",
            "fresh_for",
        ):
            self.traits[name] = 1
        self.seasons = np.zeros((WEEK_BINS, count), np.float32)
        devices = np.unique(self.broad.devices)
        self.profiles = Profiles(
            devices=devices,
            offsets=np.zeros((len(devices), count)),
            scales=np.zeros((len(devices), count), np.float32),
            readings=np.zeros((len(devices), count), np.float32),
        )
        self.rows = {
            id(sample): [np.flatnonzero(sample.channels == name) for name in self.channels]
            for sample in (self.broad, self.dense)
        }
        roles = history.roles
        self.phases = {
            id(s): week_shares(s.columns[roles.time], roles.time_zone)
            if roles.time
            else np.zeros(len(s.places))
            for s in (self.broad, self.dense)
        }
        for at in range(count):
            self.levels(at)
        self.dynamics()

    def present(self, sample: Sample, at: int) -> Integers:
        rows = self.rows[id(sample)][at // self.width]
        return np.asarray(rows[~np.isnan(sample.numbers[rows, at % self.width])])

    def levels(self, at: int) -> None:
        trait, column = self.traits[at], at % self.width
        sample, rows = self.dense, self.present(self.dense, at)
        if len(rows) >= _FEWEST_READINGS:
            devices, values = Groups(sample.devices[rows]), sample.numbers[rows, column]
            trait["nature"] = nature(devices, values)
            for name, value in fit_runs(devices, values).items():
                trait[name] = value
            trait["fresh_for"] = np.quantile(np.diff(rows), 0.9, method="higher")
        if trait["nature"] == GAUGE:
            sample, rows = self.broad, self.present(self.broad, at)
            values, thinning = sample.numbers[rows, column], self.history.rows / len(sample.places)
        else:
            spans = np.diff(sample.seconds[rows]) if self.history.roles.time else np.ones(len(rows) - 1)
            usable = (devices.ordinals()[1:] > 0) & (spans > 0) & (np.diff(values) >= 0)
            rows, values, thinning = rows[1:][usable], np.diff(values)[usable] / spans[usable], 1.0
        if not len(rows):
            return
        devices = Groups(sample.devices[rows])
        levels = fit_levels(devices, values, sample.seconds[rows], self.phases[id(sample)][rows], thinning)
        for name, value in levels.traits.items():
            trait[name] = value
        self.seasons[:, at] = levels.season
        places = np.searchsorted(self.profiles.devices, devices.keys).clip(max=len(self.profiles.devices) - 1)
        known = (self.profiles.devices[places] == devices.keys) & (devices.sizes >= _FEWEST_READINGS)
        self.profiles.offsets[places[known], at] = levels.offsets[known]
        self.profiles.scales[places[known], at] = levels.scales[known]
        self.profiles.readings[places[known], at] = devices.sizes[known]

    def context(self, traits: Array | None = None) -> Sensors:
        return Sensors(
            roles=self.history.roles,
            numbers=self.history.numbers,
            channels=self.channels,
            traits=unpack(self.traits if traits is None else traits),
            seasons=self.seasons if self.seasons.any() else self.seasons[:1],
            profiles=self.profiles,
        )

    def replay(self) -> list[tuple[Integers, Floats]]:
        traits = self.traits.copy()
        traits["freedoms"], traits["run_rarity"] = 0.01, 0
        context, devices = self.context(traits), Groups(self.dense.devices)
        state = {
            name: np.zeros((len(devices.sizes), *row.shape), row.dtype) for name, row in context.blank.items()
        }
        notes = context.derive(
            self.dense.columns, self.dense.numbers, devices.of.astype(np.int32), state
        ).notes.reshape(-1, self.width, NOTES)
        found = []
        for at in range(len(traits)):
            rows = self.rows[id(self.dense)][at // self.width]
            rows = rows[~np.isnan(notes[rows, at % self.width, MEASURE])]
            found.append((rows, notes[rows, at % self.width]))
        return found

    def dynamics(self) -> None:
        replayed = self.replay()
        levels = []
        for trait, (rows, notes) in zip(self.traits, replayed, strict=True):
            level = notes[:, LEVEL]
            if len(rows) >= _FEWEST_READINGS:
                trait["spreads"] = spread(level)
                level = level.clip(-4 * trait["spreads"][LEVEL], 4 * trait["spreads"][LEVEL])
                trait["gain"], trait["correlation_time"] = forecast_gain(level), correlation_time(level)
            levels.append(level)
        for channel, rows in enumerate(self.rows[id(self.dense)]):
            total = len(rows)
            rows = rows[:: len(rows) // _RELATED_ROWS + 1]
            held = np.zeros((len(rows), len(self.traits)), np.float32)
            for at, (theirs, _) in enumerate(replayed):
                if len(theirs):
                    latest = np.searchsorted(theirs, rows, "right") - 1
                    current = (
                        (latest >= 0)
                        & (rows - theirs[latest] < self.traits["fresh_for"][at])
                        & (self.dense.devices[theirs[latest]] == self.dense.devices[rows])
                    )
                    held[:, at] = levels[at][latest] * current
            products = (held.T @ held).astype(np.float64) / max(len(rows), 1)
            for at in range(channel * self.width, (channel + 1) * self.width):
                trait = self.traits[at]
                if total >= _FEWEST_READINGS:
                    partners, weights = choose_partners(products, at, total / trait["correlation_time"])
                    trait["partners"][: len(partners)], trait["weights"][: len(partners)] = partners, weights
        for views in ((STEP, RELATION), (LEVEL, STEP, RELATION, LASTING, NOISE)):
            for trait, (rows, notes) in zip(self.traits, self.replay(), strict=True):
                if len(rows) < _FEWEST_READINGS:
                    continue
                for view in views:
                    values = notes[:, view]
                    if view == NOISE:
                        trait["usual_noise"] = np.median(values)
                        values = values - trait["usual_noise"]
                    trait["spreads"][view], trait["freedoms"][view] = spread(values), freedom(values)
                if NOISE not in views:
                    trait["spreads"][LASTING] = trait["spreads"][RELATION]
