"""`stream-detector versions`."""

from collections import defaultdict
from datetime import datetime
from itertools import zip_longest

from stream_detector.cli.printing import print_table
from stream_detector.cli.settings import Settings, required
from stream_detector.errors import UserError
from stream_detector.model import folder
from stream_detector.model.promotions import Promotion


def main(settings: Settings) -> None:
    place = required(settings.model, "model")
    if settings.use is not None and settings.roll_back:
        raise UserError("--use and --roll-back each choose a version; give one of them")
    if settings.use is not None:
        folder.make_current(place, settings.use)
    elif settings.roll_back:
        folder.roll_back(place)

    versions, periods = folder.versions(place), _periods(folder.promotions(place))
    only_candidates = versions and not folder.holds_model(place)
    current = None if only_candidates else folder.current_version(place)
    rows = [
        (
            version.id,
            _moment(version.created),
            "current" if version.id == current else "" if periods[version.id] else "candidate",
            ", ".join(periods[version.id]),
        )
        for version in versions
    ]
    print_table(("Version", "Trained", "Status", "Live"), rows)


def _periods(promotions: list[Promotion]) -> defaultdict[str, list[str]]:
    """When each version was live."""
    periods = defaultdict(list)
    for start, end in zip_longest(promotions, promotions[1:]):
        since = _moment(start.time)
        periods[start.id].append(f"{since} to {_moment(end.time)}" if end else f"since {since}")
    return periods


def _moment(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M:%S} UTC"
