"""A class for each command. Its docstring is the command's summary, and its fields are its settings."""

from datetime import datetime
from pathlib import Path
from typing import Any, ClassVar, Literal

from pydantic import Field, PositiveFloat, PositiveInt, SecretStr

from stream_detector.settings.group import Group, Names
from stream_detector.settings.kafka import (
    ConnectionSettings,
    GroupSettings,
    RegistrySettings,
    SourceSettings,
    StartSettings,
    TopicName,
    TopicSettings,
)
from stream_detector.settings.options import (
    EncodingOptions,
    RecommendationSettings,
    ReportOptions,
    ScoringOptions,
    TrainingSettings,
)
from stream_detector.settings.reading import ReadingSettings
from stream_detector.settings.service import AlertStreamSettings, ServiceSettings
from stream_detector.settings.training import SeedSettings

_EVENTS = {"metavar": "EVENTS", "help": "A CSV, JSON Lines or Parquet file, or `kafka:TOPIC`."}


class Command(Group):
    argument: ClassVar[dict[str, Any]] = {}
    """The positional argument, if there is one, as keywords for argparse's `add_argument`."""


class ModelSettings(Group):
    model: Path
    """The model folder."""


class Train(Command, ModelSettings, TrainingSettings, SourceSettings):
    """Fit a model on normal history."""

    argument = _EVENTS | {"metavar": "HISTORY", "nargs": "+"}


class Score(Command, ModelSettings, ScoringOptions, SourceSettings):
    """Score every event of a file."""

    argument = _EVENTS
    output: Path
    """The file to write. For a table, its extension picks CSV, JSON Lines or Parquet."""


class Evaluate(Command, ModelSettings, ScoringOptions, SourceSettings):
    """Backtest a model on labelled events."""

    argument = _EVENTS
    label: str | None = None
    """The field that is true for known anomalies. The default is the model's."""
    as_json: bool = Field(False, alias="json")
    """Print the results as JSON."""


class Run(Command, ModelSettings, ServiceSettings, ScoringOptions):
    """Score a Kafka topic and publish alerts."""


class Alerts(Command, AlertStreamSettings, ConnectionSettings):
    """Follow alerts in readable form."""

    as_json: bool = Field(False, alias="json")
    """Print the alerts as JSON."""


class Versions(Command, ModelSettings):
    """List a model's versions, or roll back."""

    roll_back: bool = False
    """Return to the version that was current before this one."""
    use: str | None = None
    """Make this version current, as to promote a candidate."""
    replace: bool = False
    """Allow a version that redacts less than the current one."""


class Replay(Command, TopicSettings, ReadingSettings, ConnectionSettings):
    """Send a file's events to a topic."""

    argument = {
        "metavar": "FILE",
        "help": "A CSV, JSON Lines or Parquet file, or `-` for JSON lines on stdin.",
    }
    key: list[str] = []
    """The field to key records by, which should be the entity. Repeat it for a composite key."""
    partitions: PositiveInt | None = None
    """Partitions for the topic written to, if it has to be created."""
    rate: PositiveFloat | None = None
    """Events per second. The default is as fast as possible."""


class Rekey(Command, GroupSettings, StartSettings, ConnectionSettings, RegistrySettings):
    """Copy a topic into one keyed by the entity."""

    entity: Names = Field(min_length=1)
    """The field to key records by. Repeat it for a composite key."""
    to: TopicName | None = None
    """The topic to write. The default is `TOPIC-by-entity`."""
    partitions: PositiveInt | None = None
    """Partitions for that topic, if it has to be created. The default is the source's number."""


class Simulate(Command, SeedSettings):
    """Write example events with labelled anomalies."""

    argument = {
        "metavar": "KIND",
        "help": "`transactions` or `sensors`.",
        "choices": ("transactions", "sensors"),
    }
    events: PositiveInt | None = None
    """How many events to write. The default is 50,000, or no end with --rate."""
    anomalies: float = Field(0.0, ge=0, le=0.5)
    """The share of events that are labelled anomalies, such as 0.005."""
    entities: int | None = Field(None, ge=1, le=10_000_000)
    """How many cards or devices there are. The default is 500 cards or 20 devices."""
    start_time: datetime | Literal["now"] | None = None
    """The simulated clock's start, or `now`. By default seeds 0 and 1 without --rate are history, which
    ends where every other run starts."""
    rate: PositiveFloat | None = None
    """Events written per second. It does not change the events' own times."""


class Report(Command, ModelSettings, ReportOptions, SourceSettings):
    """Write an HTML report of what a model sees in events."""

    argument = _EVENTS
    output: Path
    """The HTML file to write."""
    label: str | None = None
    """The field that is true for known anomalies. The default is the model's."""


class Encode(Command, ModelSettings, EncodingOptions, SourceSettings):
    """Write each event's code."""

    argument = _EVENTS
    output: Path
    """The file to write. Its extension picks CSV, JSON Lines or Parquet."""


class Recommend(Command, ModelSettings, RecommendationSettings):
    """List the likeliest items that an entity has not had."""

    output: Path | None = None
    """A CSV, JSON Lines or Parquet file to write, in place of the printed table."""
    redact_key: SecretStr | None = None
    """The key that the model was trained with, to look up a redacted entity by its real name."""


COMMANDS = {command.__name__.lower(): command for command in Command.__subclasses__()}
"""Each is run by `main` in the module of the same name in `stream_detector.cli`."""
