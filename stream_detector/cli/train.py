"""`stream-detector train`."""

from stream_detector.cli.printing import plain, print_table, progress_bar
from stream_detector.cli.settings import Settings, flag, required
from stream_detector.cli.sources import open_events
from stream_detector.model.model import Model
from stream_detector.settings.options import TrainingOptions
from trainer.summary import Comparison, Summary, percent
from trainer.training import train

_LISTED_FIELDS = 40


def main(settings: Settings, history: list[str]) -> None:
    folder, source = required(settings.model, "model"), open_events(history, settings)
    with progress_bar() as progress:
        summary = train(source, folder, progress=progress, **settings.given(TrainingOptions))
    _print_fields(summary.model)
    _print_fit(summary)
    if summary.comparison:
        _print_comparison(summary.comparison)
    if summary.uncompared:
        print(f"\nThe old model could not judge this history: {plain(summary.uncompared)}.")
        print("So no lasting incident was left out. `versions --roll-back` restores it.")
    print(f"\nPublished model {summary.model.id} in {folder}.")


def _print_fields(model: Model) -> None:
    roles = model.roles
    parts = dict.fromkeys(roles.entity, "entity")
    parts |= {
        field: role for role in ("id", "time", "channel", "item", "label") if (field := getattr(roles, role))
    }
    rows = [
        (field, its_type.value, parts.get(field, "measured"))
        for field, its_type in model.schema.fields.items()
    ]
    if len(rows) > _LISTED_FIELDS:
        notable = [row for row in rows if row[1:] != ("number", "measured")]
        rows = [*notable, (f"{len(rows) - len(notable)} others", "number", "measured")]
    skipped = [(field, "", f"not learned: {reason}") for field, reason in model.training.skipped.items()]
    print_table(("Field", "Type", "Use"), [*rows, *skipped])


def _print_fit(summary: Summary) -> None:
    model = summary.model
    widths = "-".join(map(str, model.scorer.autoencoder.network.widths))
    print(f"\nLearned from {model.training.rows:,} events, {model.calibration.rows:,} of them held out.")
    print(f"The network's widths are {widths}.")
    for reason, rows in summary.left_out.items():
        print(f"Left out {rows:,} {reason}.")
    per_day = summary.false_alerts_per_day
    daily = f", about {per_day:,.{0 if per_day >= 10 else 2}f} false alerts a day" if per_day else ""
    print(f"Threshold {summary.threshold:.3g} for an alert rate of {percent(model.alert_rate)}{daily}.")
    if summary.caution:
        print(summary.caution)
    print("\nThe strangest rows of history, in case they are anomalies:")
    print_table(
        ("Row", "Score", "Field"), [(row.row, f"{row.score:.3g}", row.field) for row in summary.strangest]
    )


def _print_comparison(change: Comparison) -> None:
    print(
        f"\nOf the same {change.events:,} events, the old model {change.previous} flags"
        f" {change.flagged_before:,}, the new one {change.flagged_now:,}, both {change.flagged_by_both:,}."
    )
    if change.roles_changed:
        print(f"Given otherwise than for the old model: {', '.join(map(flag, change.roles_changed))}.")
    for verb, fields in (("added", change.fields_added), ("removed", change.fields_removed)):
        if fields:
            print(f"Fields {verb}: {plain(', '.join(fields))}.")
