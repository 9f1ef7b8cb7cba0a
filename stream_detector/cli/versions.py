"""`stream-detector versions`."""

from stream_detector.cli.printing import print_table
from stream_detector.cli.settings import Settings, required
from stream_detector.errors import UserError
from stream_detector.model import folder


def main(settings: Settings) -> None:
    place = required(settings.model, "model")
    versions = folder.versions(place)
    ids = [version.id for version in versions]
    if settings.use:
        if settings.use not in ids:
            raise UserError(f"{place} has no version {settings.use!r}; `versions` without --use lists them")
        folder.make_current(place, settings.use)
    elif settings.roll_back:
        current = folder.current_version(place)
        if current not in ids[1:]:
            raise UserError(f"{place} has no version before {current}; name one with --use")
        folder.make_current(place, ids[ids.index(current) - 1])
    current = folder.current_version(place)
    rows = [
        (v.id, f"{v.created:%Y-%m-%d %H:%M:%S} UTC", "current" if v.id == current else "") for v in versions
    ]
    print_table(("Version", "Trained", ""), rows)
