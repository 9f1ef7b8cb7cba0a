"""Telling the wrong input from stray records in the right one."""

from collections.abc import Collection, Iterable

from stream_detector.errors import UserError
from stream_detector.events.decoding.column_reader import FrameReader
from stream_detector.events.decoding.decoder import RecordParser, UnreadableFormat
from stream_detector.events.decoding.raw_records import KEY, TIMESTAMP, Records
from stream_detector.events.decoding.wire_format import UNREADABLE_SCHEMA, Schemas
from stream_detector.events.names import listing, match
from stream_detector.events.schema import FieldType, Schema
from stream_detector.packed import Packed

SEARCHED_RECORDS = 1_000_000
"""How far a search for one usable event goes."""
STRAY_EVENTS = 2
"""This many events without the fields do not yet condemn a stream that may go on."""
_RECORDS_AT_ONCE = 1000
_LISTED_NAMES = 20


def identifying_fields(schema: Schema, entity: Collection[str] = ()) -> list[str]:
    """The fields by which a model's events are recognised. Unrelated events often share the others."""
    needed = [field for field in schema.fields if field not in (*schema.optional, KEY, TIMESTAMP)]
    measured = [
        field for field in needed if field not in entity and schema.fields[field] is not FieldType.TIME
    ]
    return measured or needed


class InputCheck:
    """Passes for good at the first event that has one of `fields`, or any field if none is given.

    Until then, it collects the evidence for a refusal: records in another format, or with other fields.
    """

    def __init__(self, fields: Collection[str], schemas: Schemas | None = None) -> None:
        self.passed = False
        self._fields = fields
        self._parser = RecordParser(dict.fromkeys(fields, FieldType.CATEGORY), schemas)
        self._reader = FrameReader()
        self._format_problem: UserError | None = None
        self._other_names: list[str] = []
        self._other_events = 0

    def search(self, batches: Iterable[Records]) -> None:
        """Look at records until the check passes, or for `SEARCHED_RECORDS`."""
        searched = 0
        for records in () if self.passed else batches:
            for first in range(0, len(records), _RECORDS_AT_ONCE):
                self._look_at(records.values.take(slice(first, first + _RECORDS_AT_ONCE)))
                if self.passed:
                    return
            if (searched := searched + len(records)) >= SEARCHED_RECORDS:
                return

    def problem(self, more_may_come: bool) -> UserError | None:
        if self.passed:
            return None
        if self._other_names and self._other_events > (STRAY_EVENTS if more_may_come else 0):
            wanted, found = listing(self._fields, _LISTED_NAMES), listing(self._other_names, _LISTED_NAMES)
            return UserError(
                f"the events have none of the model's fields: it measures {wanted}, and they have {found};"
                " check --model and where the events come from, or train a model on these events"
            )
        return self._format_problem

    def _look_at(self, values: Packed) -> None:
        try:
            objects = self._parser.parse(values)
        except UnreadableFormat as problem:
            self._format_problem = problem
            return
        if UNREADABLE_SCHEMA in objects.rejected.values():
            cure = "register it with the types that it refers to"
            self._format_problem = UnreadableFormat(f"the records are {UNREADABLE_SCHEMA.detail}; {cure}")
        names = self._reader.read(objects).columns
        self.passed = bool(match(self._fields, names) if self._fields else names)
        self._other_names = names
        self._other_events += objects.count - len(objects.rejected)
