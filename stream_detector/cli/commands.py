"""The commands, and the settings that each takes as flags."""

from dataclasses import dataclass

from pydantic.fields import FieldInfo

from stream_detector.cli.settings import Settings, named_fields
from stream_detector.settings.commands import (
    ClusterSettings,
    EvaluationSettings,
    LogSettings,
    ModelSettings,
    ModelVersionSettings,
    OutputSettings,
    PaceSettings,
    RecommendationSettings,
    ReportSettings,
    VersionSettings,
)
from stream_detector.settings.detection import AlertRateSettings, DetectionSettings, RedactionSettings
from stream_detector.settings.group import Group
from stream_detector.settings.kafka import (
    ConnectionSettings,
    FollowSettings,
    RangeSettings,
    RekeySettings,
    ReplaySettings,
)
from stream_detector.settings.reading import ReadingSettings
from stream_detector.settings.service import ServiceSettings
from stream_detector.settings.simulation import SimulationSettings
from stream_detector.settings.training import NetworkSettings, RetrainingSettings, RoleSettings, SeedSettings


@dataclass(frozen=True)
class Argument:
    name: str
    help: str
    many: bool = False
    choices: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Command:
    """Runs `stream_detector.cli.<name>.main(settings[, argument])`, imported only when called."""

    name: str
    summary: str
    flags: tuple[type[Group] | str, ...]
    """Whole groups, or single settings by name."""
    argument: Argument | None = None

    @property
    def settings(self) -> dict[str, FieldInfo]:
        fields: dict[str, FieldInfo] = {}
        for entry in (*self.flags, LogSettings):
            fields |= (
                {entry: Settings.model_fields[entry]} if isinstance(entry, str) else named_fields([entry])
            )
        return fields


_SOURCE = "A CSV, JSON Lines or Parquet file, or `kafka:TOPIC`."
_EVENTS = Argument("EVENTS", _SOURCE)
_READING = (ReadingSettings, RangeSettings, ConnectionSettings)
_SCORING = (ModelVersionSettings, DetectionSettings, *_READING)

COMMANDS = (
    Command(
        "train",
        "Fit a model on normal history.",
        (
            ModelSettings,
            RoleSettings,
            AlertRateSettings,
            NetworkSettings,
            SeedSettings,
            RetrainingSettings,
            RedactionSettings,
            *_READING,
        ),
        Argument("HISTORY", _SOURCE, many=True),
    ),
    Command("score", "Score every event of a file.", (ModelSettings, OutputSettings, *_SCORING), _EVENTS),
    Command(
        "evaluate",
        "Backtest a model on labelled events.",
        (ModelSettings, "label", EvaluationSettings, *_SCORING),
        _EVENTS,
    ),
    Command(
        "run",
        "Score a Kafka topic and publish alerts.",
        (
            ModelSettings,
            ModelVersionSettings,
            ServiceSettings,
            DetectionSettings,
            ReadingSettings,
            ConnectionSettings,
        ),
    ),
    Command(
        "alerts", "Follow alerts in readable form.", (FollowSettings, EvaluationSettings, ConnectionSettings)
    ),
    Command("versions", "List a model's versions, or roll back.", (ModelSettings, VersionSettings)),
    Command(
        "replay",
        "Send a file's events to a topic.",
        (ReplaySettings, PaceSettings, ReadingSettings, ConnectionSettings),
        Argument("FILE", "A CSV, JSON Lines or Parquet file, or `-` for JSON lines on stdin."),
    ),
    Command(
        "rekey",
        "Copy a topic into one keyed by the entity.",
        (RekeySettings, "entity", ReadingSettings, ConnectionSettings),
    ),
    Command(
        "simulate",
        "Write example events with labelled anomalies.",
        (SimulationSettings, PaceSettings, SeedSettings),
        Argument("KIND", "`transactions` or `sensors`.", choices=("transactions", "sensors")),
    ),
    Command(
        "report",
        "Write an HTML report of what a model sees in events.",
        (ModelSettings, OutputSettings, "label", ClusterSettings, ReportSettings, SeedSettings, *_SCORING),
        _EVENTS,
    ),
    Command(
        "encode",
        "Write each event's code.",
        (ModelSettings, OutputSettings, ClusterSettings, SeedSettings, RedactionSettings, *_READING),
        _EVENTS,
    ),
    Command(
        "recommend",
        "List the likeliest items that an entity has not had.",
        (ModelSettings, RecommendationSettings, OutputSettings),
    ),
)
