"""`stream-detector evaluate`."""

from stream_detector.cli.printing import print_table
from stream_detector.cli.sources import open_events
from stream_detector.settings.commands import Evaluate
from stream_detector.settings.options import ScoringOptions
from stream_detector.signals.wording import duration_text
from trainer.evaluation import Evaluation, Outcome, evaluate
from trainer.summary import percent


def main(settings: Evaluate, events: str) -> None:
    source, model = open_events([events], settings), settings.model
    result = evaluate(source, model, settings.label, **settings.given(ScoringOptions))
    if settings.as_json:
        print(result.model_dump_json(indent=2))
        return
    print(f"{result.events:,} events, {result.anomalies:,} of them anomalous; {result.rejected:,} rejected.")
    print(f"AUROC {result.auroc:.3f}, average precision {result.average_precision:.3f}.\n")
    headings = ("Alert rate", "Alerts", "Caught", "False", "Precision", "Recall", "False a day")
    print_table(headings, [_row(outcome, result.alert_rate) for outcome in result.outcomes])
    print(f"\nAt the alert rate in use, {percent(result.alert_rate)}:")
    for name, value in _paging(result).items():
        print(f"  {name + ':':<34}{value}")


def _paging(result: Evaluation) -> dict[str, str]:
    per_day = "" if result.false_pages_per_day is None else f" ({result.false_pages_per_day:,.2f} a day)"
    return {
        "Pages (incidents opened)": f"{result.pages:,}",
        "Faults caught": f"{result.faults_caught:,} of {result.faults:,}",
        "False pages": f"{result.false_pages:,}{per_day}",
        "Median delay to the first alert": _delay(result.median_delay_events, result.median_delay_seconds),
    }


def _delay(events: float | None, seconds: float | None) -> str:
    if events is None:
        return "-"
    in_events = "1 event" if events == 1 else f"{events:,.10g} events"
    if not seconds:
        return in_events
    return f"{in_events} ({duration_text(seconds) if seconds >= 1 else 'under a second'})"


def _row(outcome: Outcome, in_use: float) -> tuple[str, ...]:
    return (
        percent(outcome.alert_rate) + (" (in use)" if outcome.alert_rate == in_use else ""),
        f"{outcome.alerts:,}",
        f"{outcome.caught:,}",
        f"{outcome.false_alerts:,}",
        "-" if outcome.precision is None else f"{outcome.precision:.3f}",
        f"{outcome.recall:.3f}",
        "-" if outcome.false_alerts_per_day is None else f"{outcome.false_alerts_per_day:,.1f}",
    )
