"""Card payments. Each card has its own pace, hours, amounts, merchants and home country."""

from collections.abc import Iterator
from dataclasses import astuple, dataclass

import numpy as np
import polars as pl

from stream_detector.arrays import Floats, Integers
from stream_detector.simulation.population import DAY, numbered, trait

COUNTRIES = {"US": 0.4, "GB": 0.2, "DE": 0.15, "FR": 0.15, "ES": 0.1, "BR": 0, "SG": 0, "AU": 0, "ZA": 0}
"""The share of cards at home in each."""
CATEGORIES = {
    "grocery": (1.0, 0.1),
    "cafe": (0.35, 0.0),
    "restaurant": (1.1, 0.2),
    "fuel": (1.3, 0.0),
    "transport": (0.45, 0.4),
    "pharmacy": (0.7, 0.1),
    "clothing": (1.6, 0.5),
    "electronics": (2.2, 0.7),
}
"""Prices against a card's usual amount, and the share of payments made online."""
METHODS = ("chip", "contactless", "online")
KINDS = (None, "large_amount", "foreign_merchant", "night_purchase", "card_testing")

_LOCAL_MERCHANTS = 48
_FAVOURITES = 8
_CARD_TESTS = 12
_CANDIDATES = 30_000  # candidate times in a batch
_PRICES, _ONLINE = np.array(list(CATEGORIES.values())).T
_HOMES = np.array(list(COUNTRIES.values()))


@dataclass
class _Payments:
    time: Floats
    card: Integers
    merchant: Integers
    amount: Floats
    method: Integers
    kind: Integers


class Cards:
    def __init__(self, count: int | None) -> None:
        count = count or 500
        self._daily = trait("pace").lognormal(np.log(3), 0.4, count)
        self._usual = trait("amount").lognormal(np.log(30), 0.6, count)
        self._spread = trait("spread").uniform(0.2, 0.4, count)
        self._busiest = trait("hour").normal(15, 2, count) * 3600
        self._home = trait("home").choice(len(COUNTRIES), count, p=_HOMES)
        self._favourites = trait("merchants").integers(_LOCAL_MERCHANTS, size=(count, _FAVOURITES))
        self._cumulative = self._daily.cumsum()

    def span(self, events: int) -> float:
        """Seconds in which this many events happen: whole days, with a margin of 5 standard deviations."""
        return float(np.ceil((events + 5 * np.sqrt(events)) / self._cumulative[-1]) * DAY)

    def batches(self, start: float, anomalies: float, random: np.random.Generator) -> Iterator[pl.DataFrame]:
        """Without end, from `start` in seconds since 1970. Times come from a Poisson process, by thinning:
        candidates arrive at the peak rate, and each is kept with a chance of its card's activity then."""
        peak = self._cumulative[-1] / DAY / _activity(np.arange(DAY)).mean()
        while True:
            times = start + random.exponential(1 / peak, _CANDIDATES).cumsum()
            cards = self._cumulative.searchsorted(random.uniform(0, self._cumulative[-1], _CANDIDATES))
            kept = random.random(_CANDIDATES) < _activity(times - self._busiest[cards])
            parts = [self._normal(times[kept], cards[kept], random)]
            per_kind = len(parts[0].time) * anomalies / (1 - anomalies) / (len(KINDS) - 1)
            for kind, name in enumerate(KINDS[1:], 1):
                rows = random.choice(
                    np.flatnonzero(kept),
                    random.poisson(per_kind / (_CARD_TESTS if name == "card_testing" else 1)),
                )
                parts.append(self._fraud(kind, times[rows], random))
            yield _frame(parts, start, times[-1])
            start = times[-1]

    def _normal(self, times: Floats, cards: Integers, random: np.random.Generator) -> _Payments:
        count = len(cards)
        favourite = self._favourites[cards, (random.random(count) ** 1.5 * _FAVOURITES).astype(int)]
        local = np.where(
            random.random(count) < 0.05, random.integers(_LOCAL_MERCHANTS, size=count), favourite
        )
        category = local % len(CATEGORIES)
        amounts = self._usual[cards] * _PRICES[category] * random.lognormal(0, self._spread[cards])
        tapped = (amounts < 50) & (random.random(count) < 0.8)
        methods = np.where(random.random(count) < _ONLINE[category], METHODS.index("online"), tapped)
        merchants = self._home[cards] * _LOCAL_MERCHANTS + local
        return _Payments(times, cards, merchants, amounts, methods, np.zeros(count, int))

    def _fraud(self, kind: int, times: Floats, random: np.random.Generator) -> _Payments:
        cards = random.integers(len(self._usual), size=len(times))
        if KINDS[kind] == "card_testing":
            times = (times[:, None] + random.uniform(2, 12, (len(times), _CARD_TESTS)).cumsum(axis=1)).ravel()
            cards = cards.repeat(_CARD_TESTS)
        fraud, count = self._normal(times, cards, random), len(cards)
        fraud.kind[:] = kind
        home, anywhere = self._home[cards], random.integers(_LOCAL_MERCHANTS, size=count)
        match KINDS[kind]:
            case "large_amount":
                fraud.amount = self._usual[cards] * random.uniform(15, 50, count)
            case "foreign_merchant":
                abroad = (home + random.integers(1, len(COUNTRIES), count)) % len(COUNTRIES)
                fraud.merchant = abroad * _LOCAL_MERCHANTS + anywhere
                fraud.amount = self._usual[cards] * random.uniform(2, 6, count)
            case "night_purchase":
                fraud.time = (
                    times - (times - self._busiest[cards] - DAY / 2) % DAY + random.normal(0, 3000, count)
                )
                fraud.merchant = home * _LOCAL_MERCHANTS + anywhere
                fraud.amount = self._usual[cards] * random.uniform(5, 10, count)
                fraud.method[:] = METHODS.index("online")
            case _:
                fraud.merchant = home * _LOCAL_MERCHANTS + anywhere
                fraud.amount = random.uniform(0.5, 3, count)
                fraud.method[:] = METHODS.index("online")
        return fraud


def _activity(since_busiest: Floats | Integers) -> Floats:
    """A von Mises curve, exp(2.3 (cos(angle) - 1)): 1 at a card's busiest hour, 0.01 twelve hours away."""
    return np.asarray(np.exp(2.3 * (np.cos(since_busiest * (2 * np.pi / DAY)) - 1)))


def _frame(parts: list[_Payments], start: float, end: float) -> pl.DataFrame:
    every = _Payments(*map(np.concatenate, zip(*map(astuple, parts), strict=True)))
    frame = pl.DataFrame(
        {
            "time": every.time,
            "card": numbered("card-", every.card),
            "amount": every.amount.round(2),
            "merchant": numbered("shop-", every.merchant),
            "category": pl.Series(list(CATEGORIES)).gather(every.merchant % len(CATEGORIES)),
            "country": pl.Series(list(COUNTRIES)).gather(every.merchant // _LOCAL_MERCHANTS),
            "method": pl.Series(METHODS).gather(every.method),
            "anomaly_kind": pl.Series(KINDS).gather(every.kind),
        }
    )
    return frame.filter(pl.col("time").is_between(start, end)).sort("time", maintain_order=True)
