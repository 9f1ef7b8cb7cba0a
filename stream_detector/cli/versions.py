"""`stream-detector versions`."""

from collections import defaultdict
from datetime import datetime
from itertools import zip_longest
from pathlib import Path

from stream_detector.cli.printing import print_table
from stream_detector.detection.privacy import exposed_fields
from stream_detector.errors import UserError
from stream_detector.events.names import listing
from stream_detector.model import folder
from stream_detector.model.promotions import Promotion
from stream_detector.settings.commands import Versions


def main(settings: Versions) -> None:
    place = settings.model
    if settings.use is not None and settings.roll_back:
        raise UserError("--use and --roll-back each choose a version; give one of them")
    chosen = folder.previous_version(place) if settings.roll_back else settings.use
    if chosen is not None:
        if not settings.replace:
            _refuse_less_redaction(place, chosen)
        folder.make_current(place, chosen, settings.roll_back)

    versions, periods = folder.versions(place), _periods(folder.promotions(place))
    statuses = dict.fromkeys(periods, "")  # the others have never been live
    if folder.holds_model(place) or not versions:  # an empty folder is an error, one of candidates is not
        statuses[folder.current_version(place)] = "current"
    rows = [
        (each.id, _moment(each.created), statuses.get(each.id, "candidate"), ", ".join(periods[each.id]))
        for each in versions
    ]
    print_table(("Version", "Trained", "Status", "Live"), rows)


def _refuse_less_redaction(place: Path, version: str) -> None:
    """A running service refuses to switch to less redaction, but one that starts later would not notice."""
    redacted = folder.load(place, version).redacted_fields
    try:
        current = folder.load(place)
    except UserError:  # none is current, or it is damaged and must not block a rollback
        return
    if exposed := exposed_fields(current, redacted):
        raise UserError(
            f"version {version} would show {listing(exposed)}, which the current one redacts;"
            " add --replace if you mean that"
        )


def _periods(promotions: list[Promotion]) -> defaultdict[str, list[str]]:
    """When each version was live."""
    periods = defaultdict(list)
    for start, end in zip_longest(promotions, promotions[1:]):
        since = _moment(start.time)
        periods[start.id].append(f"{since} to {_moment(end.time)}" if end else f"since {since}")
    return periods


def _moment(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M:%S} UTC"
