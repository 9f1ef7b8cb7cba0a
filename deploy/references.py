"""The pages of the manual that are written from the code. `deploy.generate` saves them."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from stream_detector.cli.settings import fields_of
from stream_detector.detection.alert import Alert
from stream_detector.service.metric_catalogue import CATALOGUE
from stream_detector.settings.commands import COMMANDS

DOCS = Path(__file__).resolve().parents[1] / "docs"


def references() -> dict[Path, str]:
    tables = {DOCS / "metrics.md": _metrics(), DOCS / "settings.md": _settings()}
    pages = {path: _with_table(path.read_text(), rows) for path, rows in tables.items()}
    return pages | {DOCS / "alert.schema.json": json.dumps(Alert.model_json_schema(), indent=2) + "\n"}


def _with_table(page: str, rows: Iterable[tuple[str, ...]]) -> str:
    """A page ends with its table. All up to the line under the headings is written by hand."""
    written = "".join(page.rpartition("|---|\n")[:2])
    return written + "".join(f"| {' | '.join(row)} |\n" for row in rows)


def _metrics() -> Iterator[tuple[str, ...]]:
    for metric in CATALOGUE:
        yield f"`{metric.name}`", metric.type, _listed(metric.labels), metric.help


def _settings() -> Iterator[tuple[str, ...]]:
    """Where commands describe a setting in their own words, the table has the first command's."""
    for name, field in sorted(fields_of(*reversed(COMMANDS.values())).items()):
        commands = ", ".join(key for key, command in COMMANDS.items() if name in fields_of(command))
        default = f"`{field.default}`" if field.default and not field.is_required() else ""
        yield f"`{name}`", default, commands, " ".join((field.description or "").split())


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)
