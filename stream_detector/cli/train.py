"""`stream-detector train`."""

import shlex
from typing import Any

from stream_detector.cli.printing import plain, print_table, progress_bar
from stream_detector.cli.sources import open_events
from stream_detector.model.model import Model
from stream_detector.settings.commands import Train
from stream_detector.settings.group import flag
from stream_detector.settings.options import TrainingOptions
from trainer.pipeline import train
from trainer.retraining.inheritance import Predecessor
from trainer.summary import Comparison, Summary, percent

_LISTED_FIELDS = 40


def main(settings: Train, history: list[str]) -> None:
    folder, given = settings.model, settings.given(TrainingOptions)
    options = Predecessor.in_folder(folder).options(given)  # files are read by the inherited settings too
    source = open_events(history, settings.model_copy(update=dict(options)))
    with progress_bar() as progress:
        summary = train(source, folder, progress=progress, **given)
    if summary.inherited:
        print(f"Inherited from the folder: {plain(_as_flags(summary.inherited))}\n")
    _print_fields(summary.model)
    _print_history(summary)
    _print_fit(summary)
    if summary.comparison:
        _print_comparison(summary.comparison)
    for objection in summary.objections:
        print(f"Beware that {plain(objection)}.")
    if summary.why_not_compared:
        print(f"\nThe old model could not judge this history: {plain(summary.why_not_compared)}.")
        print("So no lasting incident was left out, and the two were not compared.")
    version = summary.model.id
    if options.candidate:
        print(f"\nStored candidate {version} in {folder}.")
        print(f"Try it with `--version {version}`, and make it current with `versions --use {version}`.")
    else:
        print(f"\nPublished model {version} in {folder}.")


def _as_flags(settings: dict[str, Any]) -> str:
    return shlex.join(
        word
        for name, values in settings.items()
        for value in (values if isinstance(values, list) else [values])
        for word in (flag(name), str(value))
    )


def _print_fields(model: Model) -> None:
    roles = model.roles.by_field()
    rows = [
        (field, its_type.value, roles.get(field, "measured"))
        for field, its_type in model.schema.fields.items()
        if field not in model.training.skipped  # a redacted field is read even if it is not learned
    ]
    if len(rows) > _LISTED_FIELDS:
        notable = [row for row in rows if row[1:] != ("number", "measured")]
        rows = [*notable, (f"{len(rows) - len(notable)} others", "number", "measured")]
    skipped = [(field, "", f"not learned: {reason}") for field, reason in model.training.skipped.items()]
    print_table(("Field", "Type", "Use"), [*rows, *skipped])


def _print_history(summary: Summary) -> None:
    model = summary.model
    print(f"\nLearned from {model.training.rows:,} events, {model.calibration.rows:,} of them held out.")
    if summary.span:
        first, last = (f"{time:%Y-%m-%d %H:%M:%S}" for time in summary.span)
        print(f"History runs from {first} to {last} UTC.")
    if summary.matched_ids:
        print("{:,} of the {:,} anomalous ids matched an event.".format(*summary.matched_ids))
    for reason, rows in summary.left_out.items():
        print(f"Left out {rows:,} {plain(reason)}.")


def _print_fit(summary: Summary) -> None:
    model = summary.model
    widths = "-".join(map(str, model.scorer.autoencoder.network.widths))
    print(f"The network's widths are {widths}.")
    per_day = summary.false_alerts_per_day
    daily = f", about {per_day:,.{0 if per_day >= 10 else 2}f} false alerts a day" if per_day else ""
    print(f"Threshold {summary.threshold:.3g} for an alert rate of {percent(model.alert_rate)}{daily}.")
    if summary.caution:
        print(summary.caution)
    print("\nThe strangest rows of history, in case they are anomalies:")
    rows = [(row.row, f"{row.score:.3g}", row.field) for row in summary.strangest]
    print_table(("Row", "Score", "Field"), rows)


def _print_comparison(change: Comparison) -> None:
    print(
        f"\nOf the same {change.events:,} events, the old model {change.previous} flags"
        f" {change.flagged_before:,}, the new one {change.flagged_now:,}, both {change.flagged_by_both:,}."
    )
    if change.planted:
        print(
            f"Of {change.planted:,} anomalies planted in the latest events, from slight to gross,"
            f" the old model catches {change.caught_before:,}, the new one {change.caught_now:,}."
        )
    if change.roles_changed:
        print(f"Given otherwise than for the old model: {', '.join(map(flag, change.roles_changed))}.")
    for verb, fields in (("added", change.fields_added), ("removed", change.fields_removed)):
        if fields:
            print(f"Fields {verb}: {plain(', '.join(fields))}.")
