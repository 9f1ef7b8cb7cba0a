"""Find numbers in history that are not measurements, such as an amount of 999999999 or a reading of 65535.

A few of them stretch a field's scale and the threshold until nothing real is flagged. A heavy tail has large
values too, but it thins out gradually, so junk is found by a gap. With the distances from the median sorted,
d[1] >= d[2] >= ..., the first k values are junk if the ratio d[k] / d[k + 1] is large and k is small.
"""

import re

import numpy as np
import polars as pl

from stream_detector.arrays import Floats
from stream_detector.features.hashing import name_entities
from stream_detector.settings.training import Roles
from trainer.history.timeline import Timeline

# Three rules, each with the least ratio and the largest share of the rows that may lie beyond the gap.
_PLACEHOLDER_GAP, _PLACEHOLDER_SHARE = 5, 0.05  # values that look like an error code
_FEW_VALUES, _FEW_VALUES_GAP, _FEW_VALUES_SHARE = 3, 30, 0.003  # at most 3 distinct values
_ANY_GAP, _ANY_SHARE = 1000, 0.02  # any values
_FEWEST_VARYING = 20
"""A gap counts only if this many other values differ from the median, and so show the field's spread."""
_INTEGER_LIMITS = [2.0**bits - less for bits in (15, 16, 31, 32, 63, 64) for less in (0, 1)]
_LIMIT_DIGITS = {f"{limit:e}".partition("e")[0] for limit in (*_INTEGER_LIMITS, np.finfo(np.float32).max)}
_SAMPLE_CELLS = 20_000_000


def find_junk(timeline: Timeline, numbers: list[str], roles: Roles) -> dict[str, pl.Expr]:
    """For each reason, a condition that finds its rows. Each channel is searched separately."""
    if not (numbers and timeline.rows):
        return {}
    fields = list(dict.fromkeys([*numbers, *roles.entity, *filter(None, [roles.channel])]))
    share = min(_SAMPLE_CELLS / (timeline.rows * len(fields)), 1)
    sample = pl.concat(columns[fields].sample(fraction=share, seed=0) for columns in timeline)
    channel = pl.col(roles.channel) if roles.channel else pl.lit(None, pl.String)
    found = {}
    for (name,), table in sample.group_by(channel.alias("@channel"), maintain_order=True):
        for field in numbers:
            values = _junk_values(table, field, roles)
            rows = pl.col(field).is_in(values)
            if roles.kind == "sensors" and roles.entity:
                own = _placeholders_of_devices(table.remove(rows), field, roles.entity)
                values += own[field].unique().sort().to_list()
                rows |= pl.struct(own.columns).is_in(own.to_struct().implode())
            if values:
                reason = _reason(f"{field} of {name}" if name else field, values)
                found[reason] = rows.fill_null(False) & channel.eq_missing(pl.lit(name))
    return found


def _reason(subject: str, values: list[float]) -> str:
    shown = ", ".join(f"{value:.15g}" for value in values[:_FEW_VALUES])
    more = " or the like" if len(values) > _FEW_VALUES else ""
    return f"in which {subject} is {shown}{more}, far from all its other values"


def _placeholders_of_devices(table: pl.DataFrame, field: str, entity: list[str]) -> pl.DataFrame:
    """The (device, value) pairs that are error codes for that device, though normal for larger ones."""
    readings, value = table.select(*entity, field).drop_nulls(), pl.col(field)
    extremes = readings.group_by(entity).agg(low=value.min(), high=value.max())
    codes = [end for end in pl.concat([extremes["low"], extremes["high"]]).unique() if _is_placeholder(end)]
    found = [readings.clear()]
    for device in readings.filter(value.is_in(codes).any().over(entity)).partition_by(entity):
        found.append(device.filter(value.is_in(_beyond_a_gap(device[field].to_numpy()))).unique())
    return pl.concat(found)


def _junk_values(table: pl.DataFrame, field: str, roles: Roles) -> list[float]:
    values = _beyond_a_gap(table[field].drop_nulls().to_numpy())
    if values and roles.entity and not all(map(_is_placeholder, values)):
        # Keep the values of an entity that mostly lies beyond the gap, such as a fleet's one large meter.
        marked = pl.DataFrame({"entity": name_entities(table, roles.entity), "value": table[field]})
        far = pl.col("value").is_in(values)
        usual = (far.mean().over("entity") > 0.5) & (far.sum().over("entity") > _FEW_VALUES)
        return marked.filter(far & ~usual)["value"].unique().sort().to_list()
    return values


def _beyond_a_gap(values: Floats) -> list[float]:
    """The distinct junk values, furthest first. Of the gaps that meet a rule, the innermost is used."""
    most = max(int(_PLACEHOLDER_SHARE * len(values)), 1)
    if len(values) < _FEWEST_VARYING:
        return []
    distances = np.abs(values - np.median(values))
    furthest = np.argpartition(-distances, most)[: most + 1]
    furthest = furthest[np.argsort(-distances[furthest])]
    outer, inner = distances[furthest[:-1]], distances[furthest[1:]]
    varying = np.count_nonzero(distances)
    for count in np.flatnonzero(outer / _PLACEHOLDER_GAP > inner)[::-1] + 1:
        distinct = list(dict.fromkeys(values[furthest[:count]].tolist()))
        if all(map(_is_placeholder, distinct)):
            return distinct
        if varying - count < max(_FEWEST_VARYING, 5 * count):
            continue
        few = len(distinct) <= _FEW_VALUES and count <= max(_FEW_VALUES_SHARE * len(values), _FEW_VALUES)
        if few and outer[count - 1] / _FEW_VALUES_GAP > inner[count - 1]:
            return distinct
        if count <= _ANY_SHARE * len(values) and outer[count - 1] / _ANY_GAP > inner[count - 1]:
            return distinct
    return []


def _is_placeholder(value: float) -> bool:
    """All nines, or the limit of a machine's number type, with the decimal point anywhere: 6553.5 too."""
    nines = abs(value) >= 999 and re.fullmatch(r"9+(\.9+)?", f"{abs(value):.15g}")
    return bool(nines) or f"{abs(value):e}".partition("e")[0] in _LIMIT_DIGITS
