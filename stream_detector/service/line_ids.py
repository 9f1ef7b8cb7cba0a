"""Ids for the alerts of a file or a pipe, which has no topic id to tell it from another."""

import hashlib
from collections import OrderedDict

import msgspec

from stream_detector.detection.alert import Alert, Incident

REMEMBERED_INCIDENTS = 100_000
"""Several times the open incidents that a detector remembers."""


class LineIds:
    """The detector's ids depend only on the row, so two files would share them. This hashes each id together
    with the input's first event and the alert's own event.

    Both are taken after redaction. Otherwise an id would let someone test guesses of a redacted value.
    """

    def __init__(self) -> None:
        self.first_event: object = None
        self._incidents: OrderedDict[str, str] = OrderedDict()

    def renamed(self, alert: Alert) -> Alert:
        facts = [alert.id, self.first_event, alert.entity, alert.time, alert.event]
        alert_id = hashlib.sha256(msgspec.json.encode(facts)).hexdigest()[: len(alert.id)]
        # An incident has the id of its first alert.
        incident_id = self._incidents.setdefault(alert.incident.id, alert_id)
        self._incidents.move_to_end(alert.incident.id)
        if len(self._incidents) > REMEMBERED_INCIDENTS:
            self._incidents.popitem(last=False)
        incident = Incident(id=incident_id, count=alert.incident.count)
        return alert.model_copy(update={"id": alert_id, "incident": incident})

    def incident(self, detectors_id: str) -> str:
        return self._incidents.get(detectors_id, detectors_id)
