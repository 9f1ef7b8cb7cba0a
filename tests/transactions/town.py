"""Payments in Tokyo, with habits plain enough to test against.

Every tenth card spends about 400 and the others about 20, twice a day and by day. Each card belongs to a
district, and uses a few of that district's shops.
"""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from stream_detector import Detector

CARDS, DISTRICTS, SHOPS, FAVOURITES, DAYS = 200, 4, 20, 6, 45
ZONE = "Asia/Tokyo"
ROLES = {"kind": "transactions", "entity": ["card"], "time": "time", "time_zone": ZONE}
MODEST, LAVISH = 1, 10
_FIRST_DAY = datetime(2026, 3, 2, tzinfo=ZoneInfo(ZONE))
NOON = _FIRST_DAY + timedelta(days=DAYS, hours=12)
"""Of the first day after history."""


def shop(card, rank):
    """Ranks from `FAVOURITES` on are the district's other shops."""
    return f"shop-{card % DISTRICTS}-{np.random.default_rng(card).permutation(SHOPS)[rank]}"


def payment(card, time=NOON, **changes):
    usual = {"amount": 400.0 if card % 10 == 0 else 20.0, "shop": shop(card, 0), "method": "swipe"}
    return {"card": f"card-{card}", "time": time.isoformat()} | usual | changes


def payments(first_day, days, seed):
    random = np.random.default_rng(seed)
    count = 2 * CARDS * days
    hours = np.sort(24 * (first_day + random.integers(days, size=count)) + random.uniform(9, 21, count))
    ranks = np.where(random.random(count) < 0.02, SHOPS, FAVOURITES) * random.random(count)
    shops = [[shop(card, rank) for rank in range(SHOPS)] for card in range(CARDS)]
    cards = random.integers(CARDS, size=count)
    return pl.DataFrame(
        {
            "card": [f"card-{card}" for card in cards],
            "time": [(_FIRST_DAY + timedelta(seconds=int(hour * 3600))).isoformat() for hour in hours],
            "amount": (np.where(cards % 10, 20, 400) * random.lognormal(0, 0.25, count)).round(2),
            "shop": [shops[card][int(rank)] for card, rank in zip(cards, ranks, strict=True)],
            "method": random.choice(["swipe", "online"], count, p=[0.8, 0.2]),
        }
    )


def judged(model, events):
    return Detector(model).score(events)


def reasons(verdicts):
    return [alert.reasons[0] for alert in verdicts.alerts()]
