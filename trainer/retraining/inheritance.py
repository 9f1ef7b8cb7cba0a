"""A new version has the settings of the one before, unless the user says otherwise."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, JsonValue, ValidationError

from stream_detector.detection.privacy import redaction_of
from stream_detector.errors import UserError
from stream_detector.events.names import listing
from stream_detector.events.privacy.redaction import is_redacted
from stream_detector.model import folder
from stream_detector.model.model import Model, Redaction
from stream_detector.settings.options import TrainingOptions
from stream_detector.settings.training import RetrainingSettings, Roles

_NOT_INHERITED = {*RetrainingSettings.model_fields, "redact_key"}
_ROLES_OF_ONE_KIND = ("item", "channel")
_CLEARED: dict[str, Any] = {"entity": [], "categorical": [], "redact": []}
_CLEARED |= dict.fromkeys(("id", "time", "channel", "item", "label"))
"""What an empty value, as in `--label ''`, stands for."""


class Record(BaseModel):
    """The part of `model.json` that says how a version was trained. It outlives damaged weights."""

    roles: Roles
    redaction: Redaction | None
    alert_rate: float
    settings: dict[str, JsonValue] | None = None


@dataclass(frozen=True)
class Predecessor:
    """The folder's current version or, while it has only candidates, the newest. A new folder has none."""

    record: Record | None = None
    model: Model | None = None
    damage: str | None = None
    """Why the model, and perhaps the record too, cannot be read."""

    @classmethod
    def in_folder(cls, place: Path) -> "Predecessor":
        record = None
        try:
            if folder.holds_model(place):
                version = folder.current_version(place)
            elif candidates := folder.versions(place):
                version = candidates[-1].id
            else:
                return cls()
            description = folder.version_folder(place, version) / "model.json"
            record = Record.model_validate_json(description.read_bytes())
            return cls(record, folder.load(place, version))
        except UserError as error:
            return cls(record, damage=str(error).partition("; ")[0])
        except (FileNotFoundError, ValidationError):
            return cls(damage=f"the model in {place} is missing or damaged")

    def inherited(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """The settings that it passes on, beside those that the user has given."""
        if not (record := self.record):
            return {}
        settings = record.settings
        if settings is None:
            settings = _settings_of_first_release(record, self.model)
        replaced = {*given}
        if given.get("kind", record.roles.kind) != record.roles.kind:
            replaced.update(_ROLES_OF_ONE_KIND)
        return {name: value for name, value in settings.items() if name not in replaced}

    def options(self, given: Mapping[str, Any]) -> TrainingOptions:
        """Raises `UserError` for a change that needs `--replace`."""
        cleared = {name: empty for name, empty in _CLEARED.items() if given.get(name) in ("", [""])}
        options = TrainingOptions.checked({**self.inherited(given), **given, **cleared})
        if options.replace:
            return options
        if self.record:
            _refuse_changes(self.record, options)
        elif self.damage:
            raise UserError(
                f"{self.damage}, so its settings cannot be inherited; give them all again, with --replace"
            )
        return options


def settings_to_record(options: TrainingOptions) -> dict[str, JsonValue]:
    """Defaults are not recorded, so that a later release's defaults apply."""
    return options.model_dump(mode="json", exclude=_NOT_INHERITED, exclude_defaults=True)


def changed_roles(before: Roles, now: Roles) -> list[str]:
    def meaning(roles: Roles, name: str) -> object:
        value = getattr(roles, name)
        return set(value) if name in ("ignore", "categorical") else value

    return [name for name in Roles.model_fields if meaning(before, name) != meaning(now, name)]


def _refuse_changes(record: Record, options: TrainingOptions) -> None:
    if changed := changed_roles(record.roles, options):
        flags = ", ".join("--" + name.replace("_", "-") for name in changed)
        raise UserError(
            f"the folder's model was trained with another {flags};"
            " leave that out to inherit it, or add --replace to change it"
        )
    if not (before := record.redaction):
        return
    if exposed := [name for name in before.fields if not is_redacted(name, options.redact)]:
        raise UserError(
            f"the folder's model redacts {listing(exposed)}, which this one would show;"
            " name that in --redact too, or add --replace"
        )
    if (now := redaction_of(options)) and now.key_fingerprint != before.key_fingerprint:
        raise UserError("the folder's model was trained with another redact_key; use it, or add --replace")


def _settings_of_first_release(record: Record, model: Model | None) -> dict[str, Any]:
    """All that a 0.1.0 model shows of its settings. It kept no seed, dropout or way of reading CSV."""
    settings = record.roles.model_dump(exclude_defaults=True) | {"alert_rate": record.alert_rate}
    if record.redaction:
        settings["redact"] = record.redaction.fields
    if model:
        network = model.scorer.autoencoder.network
        inputs, *layers = network.widths[: len(network.widths) // 2 + 1]
        if layers != [128, min(max(2 * inputs, 16), 64)]:  # the default of that release
            settings["layers"] = layers
        settings["activation"] = network.activation
    return settings
