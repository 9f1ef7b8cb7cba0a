"""`alerts`: follow alerts in readable form, grouped by incident."""

import json
import os
import sys
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from pydantic import ValidationError

from stream_detector.cli.printing import plain
from stream_detector.detection.alert import Alert
from stream_detector.packed import Packed
from stream_detector.service.stopping import Stop
from stream_detector.settings.commands import Alerts
from stream_detector.transport.lines import LineReader

LONGEST_ALERT = 16 << 20
LONGEST_TEXT = 200
REMEMBERED_IDS = 100_000
_STYLES = {"info": "36", "warning": "33", "critical": "1;31", "name": "1", "aside": "2"}


def main(settings: Alerts) -> None:
    stop, view = Stop(), _View(coloured=sys.stdout.isatty() and not os.environ.get("NO_COLOR"))
    batches = _from_lines(settings.input) if settings.input else _from_topic(settings)
    for values in batches:
        parsed = list(_parsed(values))
        if settings.as_json:  # escaped to ASCII, so that no control character reaches the terminal
            lines = [json.dumps(json.loads(value), separators=(",", ":")) for value, _ in parsed]
        else:
            lines = list(view.lines([alert for _, alert in parsed]))
        encoding = sys.stdout.encoding
        sys.stdout.buffer.writelines(f"{line}\n".encode(encoding, "backslashreplace") for line in lines)
        sys.stdout.flush()
        if stop.requested:
            break


def _from_lines(name: str) -> Iterator[Packed]:
    with sys.stdin.buffer if name == "-" else Path(name).open("rb") as file:
        lines = LineReader(file.fileno(), LONGEST_ALERT)
        while not lines.ended:
            yield lines.read()


def _from_topic(settings: Alerts) -> Iterator[Packed]:
    """Reads without a consumer group, so no offset is committed."""
    from stream_detector.transport.cluster import Cluster  # a pipe should not load the Kafka client
    from stream_detector.transport.reader import Reader
    from stream_detector.transport.topics import Topics

    settings.require_brokers()
    cluster, name = Cluster(settings), settings.alerts_topic
    with closing(Topics(cluster)) as topics:
        ranges = topics.offset_ranges(topics.existing(name), settings.beginning)
    positions = {partition: offsets.start for partition, offsets in ranges.items()}
    with closing(Reader(cluster, name)) as reader:
        reader.assign(positions)
        if not settings.until_caught_up:
            print(f"Following topic {name} from {settings.beginning}.", file=sys.stderr)
        while not settings.until_caught_up or any(positions[key] < ranges[key].stop for key in ranges):
            polled = reader.poll()
            reader.check_contact(positions)
            positions |= polled.positions
            yield polled.batch.values


def _parsed(values: Packed) -> Iterator[tuple[bytes, Alert]]:
    for row in range(len(values)):
        try:
            if value := values[row]:
                yield value, Alert.model_validate_json(value)
        except ValidationError:
            print("Skipped a record that is not an alert.", file=sys.stderr)


class _View:
    def __init__(self, coloured: bool) -> None:
        self._coloured = coloured
        self._seen: OrderedDict[str, None] = OrderedDict()
        self._open_incident = ""

    def lines(self, alerts: Sequence[Alert]) -> Iterator[str]:
        incidents: dict[str, list[Alert]] = {}
        for alert in filter(self._is_new, alerts):
            incidents.setdefault(alert.incident.id, []).append(alert)
        for incident, members in incidents.items():
            if incident != self._open_incident:
                yield self._heading(members[0])
            self._open_incident = incident
            yield from map(self._line, members)

    def _is_new(self, alert: Alert) -> bool:
        """Delivery is at least once, so an alert may come again."""
        new = alert.id not in self._seen
        self._seen[alert.id] = None
        if len(self._seen) > REMEMBERED_IDS:
            self._seen.popitem(last=False)
        return new

    def _heading(self, alert: Alert) -> str:
        name = alert.entity or alert.event_id or f"offset {alert.source.offset}"
        about = f"incident {alert.incident.id}" + (", continued" if alert.incident.count > 1 else "")
        return f"{self._styled(name, 'name')}  {self._styled(about, 'aside')}"

    def _line(self, alert: Alert) -> str:
        reasons = "; ".join(_brief(reason.text) for reason in alert.reasons)
        facts = [f"event {alert.event_id}"] if alert.event_id and alert.entity else []
        if alert.kind == "anomaly":
            facts.append(f"score {alert.score:.3g}, threshold {alert.threshold:.3g}")
        parts = [
            f"{alert.incident.count:>4}",
            self._styled(f"{alert.severity:<8}", alert.severity),
            f"{alert.time:%Y-%m-%d %H:%M:%S}" if alert.time else None,
            f"silence: {reasons}" if alert.kind == "silence" else reasons,
            self._styled(f"({', '.join(facts)})", "aside") if facts else None,
        ]
        return "  ".join(part for part in parts if part is not None)

    def _styled(self, text: str, style: str) -> str:
        return f"\x1b[{_STYLES[style]}m{_brief(text)}\x1b[0m" if self._coloured else _brief(text)


def _brief(text: str) -> str:
    return plain(text[:LONGEST_TEXT]) + ("..." if len(text) > LONGEST_TEXT else "")
