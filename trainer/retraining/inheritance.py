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
from stream_detector.settings.group import flag
from stream_detector.settings.options import TrainingOptions
from stream_detector.settings.training import SINGLE_FIELD_ROLES, RetrainingSettings, Roles

_NOT_INHERITED = {*RetrainingSettings.model_fields, "redact_key"}
_ROLES_OF_ONE_KIND = ("item", "channel")
_CLEARED: dict[str, Any] = {"entity": [], "categorical": [], "redact": []} | dict.fromkeys(SINGLE_FIELD_ROLES)
"""What an empty value, as in `--label ''`, stands for."""


class StoredSettings(BaseModel):
    """The part of `model.json` that says how a version was trained. It is readable if the weights are not."""

    roles: Roles
    redaction: Redaction | None
    alert_rate: float
    settings: dict[str, JsonValue] | None = None


@dataclass(frozen=True)
class Predecessor:
    """The folder's current version or, while it has only candidates, the newest. A new folder has none."""

    stored: StoredSettings | None = None
    model: Model | None = None
    damage: str | None = None
    """Why the model, and perhaps its settings too, cannot be read."""

    @classmethod
    def in_folder(cls, path: Path) -> "Predecessor":
        stored = None
        try:
            if folder.holds_model(path):
                version = folder.current_version(path)
            elif candidates := folder.versions(path):
                version = candidates[-1].id
            else:
                return cls()
            description = folder.version_folder(path, version) / "model.json"
            stored = StoredSettings.model_validate_json(description.read_bytes())
            return cls(stored, folder.load(path, version))
        except UserError as error:
            return cls(stored, damage=str(error).partition("; ")[0])
        except (FileNotFoundError, ValidationError):
            return cls(damage=f"the model in {path} is missing or damaged")

    def inherited(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """The stored settings that the user has not overridden."""
        if not (stored := self.stored):
            return {}
        settings = _settings_of_0_1_0(stored, self.model) if stored.settings is None else stored.settings
        replaced = {*given}
        if given.get("kind", stored.roles.kind) != stored.roles.kind:
            replaced.update(_ROLES_OF_ONE_KIND)
        return {name: value for name, value in settings.items() if name not in replaced}

    def options(self, given: Mapping[str, Any]) -> TrainingOptions:
        """The inherited and given settings. Raises `UserError` for a change that needs `--replace`."""
        cleared = {name: empty for name, empty in _CLEARED.items() if given.get(name) in ("", [""])}
        options = TrainingOptions.checked({**self.inherited(given), **given, **cleared})
        if options.replace:
            return options
        if self.stored:
            _refuse_changes(self.stored, options)
        elif self.damage:
            raise UserError(
                f"{self.damage}, so its settings cannot be inherited; give them all again, with --replace"
            )
        return options


def settings_to_record(options: TrainingOptions) -> dict[str, JsonValue]:
    """Defaults are not recorded, so that a later release's defaults apply."""
    return options.model_dump(mode="json", exclude=_NOT_INHERITED, exclude_defaults=True)


def changed_roles(before: Roles, now: Roles) -> list[str]:
    def comparable(roles: Roles, name: str) -> object:
        value = getattr(roles, name)
        return set(value) if name in ("ignore", "categorical") else value

    return [name for name in Roles.model_fields if comparable(before, name) != comparable(now, name)]


def _refuse_changes(stored: StoredSettings, options: TrainingOptions) -> None:
    if changed := changed_roles(stored.roles, options):
        raise UserError(
            f"the folder's model was trained with another {', '.join(map(flag, changed))};"
            " leave that out to inherit it, or add --replace to change it"
        )
    if not (before := stored.redaction):
        return
    if exposed := [name for name in before.fields if not is_redacted(name, options.redact)]:
        raise UserError(
            f"the folder's model redacts {listing(exposed)}, which this one would show;"
            " name that in --redact too, or add --replace"
        )
    if (now := redaction_of(options)) and now.key_fingerprint != before.key_fingerprint:
        raise UserError("the folder's model was trained with another redact_key; use it, or add --replace")


def _settings_of_0_1_0(stored: StoredSettings, model: Model | None) -> dict[str, Any]:
    """All that a 0.1.0 model shows of its settings. It kept no seed, dropout or way of reading CSV."""
    settings = stored.roles.model_dump(exclude_defaults=True) | {"alert_rate": stored.alert_rate}
    if stored.redaction:
        settings["redact"] = stored.redaction.fields
    if model:
        network = model.scorer.autoencoder.network
        inputs, *layers = network.widths[: len(network.widths) // 2 + 1]
        if layers != [128, min(max(2 * inputs, 16), 64)]:  # the default of that release
            settings["layers"] = layers
        settings["activation"] = network.activation
    return settings
