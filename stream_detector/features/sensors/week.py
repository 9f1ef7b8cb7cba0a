"""Where in the local week an instant falls."""

import polars as pl

from stream_detector.arrays import Floats

_WEEK = 7 * 86_400_000_000
_YEAR_2200 = 7_258_118_400_000_000


def week_shares(times: pl.Series, zone: str) -> Floats:
    instants = times.fill_null(0).clip(0, _YEAR_2200).cast(pl.Datetime("us", "UTC"))
    shares: Floats = (
        instants.dt.convert_time_zone(zone).dt.replace_time_zone(None).to_physical().to_numpy()
        % _WEEK
        / _WEEK
    )
    return shares
