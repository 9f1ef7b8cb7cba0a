"""What the trainer is told about history."""

from typing import Literal, Self, TypeAlias
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator, model_validator

from stream_detector.settings.group import Group, Listed, Names

Kind: TypeAlias = Literal["records", "transactions", "sensors"]
Activation: TypeAlias = Literal["relu", "selu", "tanh"]
SINGLE_FIELD_ROLES = ("id", "time", "channel", "item", "label")


class RoleSettings(Group):
    """The part that each named field plays. Some may be left for `train` to inherit from the folder."""

    kind: Kind = "records"
    """`records` judges an event alone, `transactions` by its entity's habits, `sensors` as a series."""
    id: str | None = None
    """The field that identifies an event."""
    entity: Names = []
    """The field that names the card, customer or device. Repeat it for a composite identity."""
    time: str | None = None
    """The field that holds the event's time."""
    channel: str | None = None
    """For sensors that send one reading per event: the field that names the metric."""
    item: str | None = None
    """For transactions: the merchant or product field, to learn which entities use which items."""
    label: str | None = None
    """A field that is true for known anomalies. Training leaves those rows out, and it is never a feature."""
    ignore: Names = []
    """A field to leave out. Repeat it for more."""
    categorical: Names = []
    """A field of numbers to treat as categories. Repeat it for more."""
    time_zone: str = "UTC"
    """The zone of times that name none, and of the hours and weekdays in habits and seasons."""

    @field_validator("time_zone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (ZoneInfoNotFoundError, OSError):
            raise ValueError("no such time zone; use a name such as Europe/Paris") from None
        return name

    def by_field(self) -> dict[str, str]:
        """The role of each field that has one, such as `{"card": "entity"}`."""
        single = {field: role for role in SINGLE_FIELD_ROLES if (field := getattr(self, role))}
        return dict.fromkeys(self.entity, "entity") | single


class Roles(RoleSettings):
    """A complete set of roles, as a model keeps them."""

    @model_validator(mode="after")
    def _check_roles_match_kind(self) -> Self:
        if self.kind == "transactions" and not self.entity:
            raise ValueError("--kind transactions needs --entity, the field that names the card or customer")
        if self.channel and self.kind != "sensors":
            raise ValueError("--channel needs --kind sensors")
        if self.item and self.kind != "transactions":
            raise ValueError("--item needs --kind transactions")
        return self


class NetworkSettings(Group):
    layers: Listed[PositiveInt] = []
    """The encoder's widths, such as `12,6,2`. The decoder mirrors them, and the last is the code."""
    activation: Activation = "relu"
    """The hidden layers' activation."""
    dropout: float = Field(0.0, ge=0, lt=1)
    """The share of hidden units dropped at each training step."""


class RetrainingSettings(Group):
    """These apply to one run of `train`, and the next does not inherit them."""

    accept_shift: bool = False
    """Learn from the current model's lasting incidents too, as the new normal."""
    anomalous_ids: str | None = None
    """A file of event ids, one a line, that people judged anomalous. Training leaves them out."""
    candidate: bool = False
    """Store the new version without making it current."""
    replace: bool = False
    """Allow another kind, other roles or less redaction, and a model that does worse than the current one."""


class SeedSettings(Group):
    seed: NonNegativeInt = 0
    """The same seed and input give the same result."""
