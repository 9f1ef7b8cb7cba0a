"""How to train for `--kind sensors`: first where each series lies, then how it moves."""

import numpy as np

from stream_detector.arrays import Array, Floats, Hashes, Integers
from stream_detector.errors import UserError
from stream_detector.events.limits import MODEL_FIELDS
from stream_detector.features.hashing import MISSING
from stream_detector.features.values import Values
from stream_detector.features.week import Week
from stream_detector.signals.sensors.context import Sensors, describe_series
from stream_detector.signals.sensors.fitting.dynamics import FEWEST_READINGS, fit_dynamics
from stream_detector.signals.sensors.fitting.groups import Groups
from stream_detector.signals.sensors.fitting.levels import Levels, fit_levels
from stream_detector.signals.sensors.fitting.repeats import fit_runs, nature
from stream_detector.signals.sensors.fitting.samples import rows_of, take_samples
from stream_detector.signals.sensors.fitting.seasons import WEEK_BINS
from stream_detector.signals.sensors.memory import FIRST, GAUGE, TRAITS, unpack
from stream_detector.signals.sensors.profiles import Profiles
from stream_detector.signals.training_set import TrainingSet

_MOST_FLEET_FREEDOM = 5


def fit_sensors(history: TrainingSet) -> Sensors:
    broad, dense = take_samples(history)
    width, week = len(history.numbers), Week.in_zone(history.roles.time_zone)
    channels = _channels(broad, width)
    traits = _plain_traits(len(channels) * width)
    seasons = np.zeros((WEEK_BINS, len(traits)), np.float32)
    devices = np.unique(broad.entities)
    offsets, scales, counts = np.zeros((3, len(devices), len(traits)))

    broad_rows, dense_rows = rows_of(broad, channels), rows_of(dense, channels)
    for at, trait in enumerate(traits):
        channel, column = divmod(at, width)
        rows = _present(dense, dense_rows[channel], column)
        if len(rows) >= FEWEST_READINGS:
            _fit_repeats(trait, dense, rows, column)
        if trait["nature"] == GAUGE:
            sample, rows = broad, _present(broad, broad_rows[channel], column)
            values, thinning = broad.numbers[rows, column], history.rows / len(broad.entities)
        else:
            sample, (rows, values), thinning = dense, _rates(dense, rows, column), 1.0
        if not len(rows):
            continue
        owners, seconds = Groups(sample.entities[rows]), sample.seconds[rows]
        levels = fit_levels(owners, values, seconds, week.shares(seconds), thinning)
        _adopt(trait, levels)
        seasons[:, at] = levels.season
        known = np.isin(owners.keys, devices) & (owners.sizes >= FEWEST_READINGS)
        places = devices.searchsorted(owners.keys[known]), at
        offsets[places], scales[places] = levels.offsets[known], levels.scales[known]
        counts[places] = owners.sizes[known]

    profiles = Profiles(
        devices=devices, offsets=offsets, scales=scales.astype(np.float32), readings=counts.astype(np.float32)
    )

    def context() -> Sensors:
        return Sensors(
            series=describe_series(history.roles.time, channels, traits["nature"]),
            roles=history.roles,
            numbers=history.numbers,
            channels=channels,
            traits=unpack(traits),
            seasons=seasons if seasons.any() else seasons[:1],
            week=week,
            profiles=profiles,
        )

    fit_dynamics(traits, context, dense, dense_rows)
    return context()


def _channels(sample: Values, width: int) -> Hashes:
    names, counts = np.unique(sample.channels, return_counts=True)
    channels: Hashes = names[(counts >= FEWEST_READINGS) & (names != MISSING)]
    if not len(channels):
        raise UserError(
            f"no channel has {FEWEST_READINGS} readings; --channel should name the metric's field"
        )
    if (count := len(channels) * width) > MODEL_FIELDS:
        raise UserError(f"the history has {count} channels and a model takes {MODEL_FIELDS}; split the topic")
    return channels


def _plain_traits(count: int) -> Array:
    traits = np.zeros(count, TRAITS)
    for name in (
        "scale",
        "gain",
        "level_share",
        "originality",
        "fresh_for",
        "spreads",
        "freedoms",
        "cautions",
    ):
        traits[name] = 1
    traits["correlation_times"][:, :FIRST], traits["switch"] = 1, np.inf
    return traits


def _present(sample: Values, rows: Integers, column: int) -> Integers:
    return np.asarray(rows[~np.isnan(sample.numbers[rows, column])])


def _fit_repeats(trait: Array, sample: Values, rows: Integers, column: int) -> None:
    devices, values = Groups(sample.entities[rows]), sample.numbers[rows, column]
    trait["nature"] = nature(devices, values)
    trait["fresh_for"] = np.quantile(np.diff(rows), 0.9, method="higher")
    for name, value in fit_runs(devices, values).items():
        trait[name] = value


def _rates(sample: Values, rows: Integers, column: int) -> tuple[Integers, Floats]:
    """A counter's rise in a second, or with no time in a reading, and the rows where it is known."""
    rises, spans = np.diff(sample.numbers[rows, column]), np.diff(sample.seconds[rows])
    spans = np.ones(len(spans)) if np.isnan(spans).all() else spans
    usable = (np.diff(sample.entities[rows]) == 0) & (spans > 0) & (rises >= 0)
    return rows[1:][usable], rises[usable] / spans[usable]


def _adopt(trait: Array, levels: Levels) -> None:
    for name, value in levels.traits.items():
        trait[name] = value
    trait["spreads"][FIRST] = levels.fleet_spread / trait["scale"]
    trait["freedoms"][FIRST] = min(len(levels.offsets), _MOST_FLEET_FREEDOM)
