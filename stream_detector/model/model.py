"""Everything that training learns."""

from datetime import UTC, datetime
from functools import cached_property

from pydantic import Field, InstanceOf, JsonValue

from stream_detector.arrays import Floats
from stream_detector.events.schema import Schema
from stream_detector.features.encoder import Encoder, clipped
from stream_detector.features.entities import Entities
from stream_detector.model.calibration import Calibration
from stream_detector.model.format_1_sensors import Format1Sensors
from stream_detector.model.rhythms import Rhythms
from stream_detector.model.scorer import Scorer
from stream_detector.model.sensor_scorer import SensorScorer
from stream_detector.settings.training import Roles
from stream_detector.signals.columns import Columns
from stream_detector.signals.observer import Observer
from stream_detector.stored import Stored, Tensor


class Baseline(Stored):
    """The mean and standard deviation of each input in history. Drift is measured against them."""

    means: Tensor
    deviations: Tensor

    @classmethod
    def of(cls, inputs: Floats) -> "Baseline":
        inputs = clipped(inputs)
        return cls(means=inputs.mean(axis=0), deviations=inputs.std(axis=0))


class Redaction(Stored):
    """The fields that were redacted in history. The service must redact them with the same key."""

    fields: list[str]
    key_fingerprint: str


class Training(Stored):
    """How the model came about, for the summary and the report."""

    rows: int
    fitted_rows: int
    events_per_day: float | None
    skipped: dict[str, str]
    """The fields left out, each with the reason."""
    curve: list[tuple[int, float, float]]
    """The learning curve: each step with the loss on fitted rows and the loss on held-out rows."""
    accepted_shift: bool = False
    """Whether `--accept-shift` was given."""


class Model(Stored):
    """An event passes through `observer`, `encoder` and `scorer`. `calibration` gives the threshold."""

    # The model folder assigns these two when it stores the model.
    id: str = Field("", exclude=True)
    created: datetime = Field(datetime.fromtimestamp(0, UTC), exclude=True)
    format_1_sensors: InstanceOf[Format1Sensors] | None = Field(None, exclude=True)
    """What a sensors model was upgraded from, which its checkpoints of format 1 need too."""
    roles: Roles
    event_schema: Schema
    redaction: Redaction | None
    alert_rate: float
    observer: Observer
    habits: Entities
    """Each entity's state at the end of history."""
    rhythms: Rhythms | None = None
    encoder: Encoder
    scorer: Scorer | SensorScorer
    calibration: Calibration
    baseline: Baseline
    training: Training
    settings: dict[str, JsonValue] | None = None
    """The settings of `train` that the next version inherits. Release 0.1.0 did not record them."""

    @property
    def schema(self) -> Schema:  # type: ignore[override]
        return self.event_schema

    @cached_property
    def columns(self) -> Columns:
        return Columns(self.observer, self.encoder)

    @property
    def redacted_fields(self) -> list[str]:
        return self.redaction.fields if self.redaction else []

    @property
    def clock_field(self) -> str:
        """The field that a silence alert names as its reason."""
        return self.roles.time or next(iter(self.roles.entity), self.columns.fields[0])
