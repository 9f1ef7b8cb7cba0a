"""Telling the wrong input from stray records in the right one."""

from collections.abc import Collection, Iterable

from stream_detector.errors import UserError
from stream_detector.events.decoding.column_reader import FrameReader
from stream_detector.events.decoding.decoder import RecordParser
from stream_detector.events.decoding.foreign_formats import foreign_format
from stream_detector.events.decoding.raw_records import KEY, TIMESTAMP, Records
from stream_detector.events.decoding.wire_format import PROTOBUF, UNREADABLE_SCHEMA, Schemas
from stream_detector.events.names import listing, match
from stream_detector.events.schema import FieldType, Schema
from stream_detector.packed import Packed

_SEARCHED_RECORDS = 1_000_000
"""How far a search for one usable event goes."""
_STRAY_RECORDS = 2
"""This many records in another format, or without the fields, are not yet a reason to refuse a stream."""
_RECORDS_AT_ONCE = 1000
_LISTED_NAMES = 20


class UnreadableFormat(UserError):  # noqa: N818
    """The records are in another format. Rejecting each would only copy the topic to the dead letters."""


def identifying_fields(schema: Schema, entity: Collection[str] = ()) -> list[str]:
    """The fields by which a model's events are recognised. Unrelated events often share an id or a time."""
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
        self._parser = RecordParser(fields, schemas)
        self._reader = FrameReader()
        self._format_problem: UserError | None = None
        self._last_format: str | None = None
        self._run_length = 0
        self._other_names: list[str] = []
        self._other_events = 0

    def search(self, batches: Iterable[Records]) -> None:
        """Look at records until the check passes, or for `_SEARCHED_RECORDS`."""
        if self.passed:
            return
        searched = 0
        for records in batches:
            for first in range(0, len(records), _RECORDS_AT_ONCE):
                self._look_at(records.values.take(slice(first, first + _RECORDS_AT_ONCE)))
                if self.passed:
                    return
            if (searched := searched + len(records)) >= _SEARCHED_RECORDS:
                return

    def require(self, batches: Iterable[Records], more_may_come: bool) -> None:
        self.search(batches)
        if problem := self.problem(more_may_come):
            raise problem

    def problem(self, more_may_come: bool) -> UserError | None:
        if self.passed:
            return None
        if self._other_names and self._other_events > (_STRAY_RECORDS if more_may_come else 0):
            wanted, found = listing(self._fields, _LISTED_NAMES), listing(self._other_names, _LISTED_NAMES)
            return UserError(
                f"the events have none of the model's fields: it measures {wanted}, and they have {found};"
                " check --model and where the events come from, or train a model on these events"
            )
        return self._format_problem

    def _look_at(self, values: Packed) -> None:
        events = self._parser.parse(values)
        self._other_events += events.count - len(events.rejected)
        self._other_names = self._reader.read(events).columns
        self.passed = bool(match(self._fields, self._other_names) if self._fields else self._other_names)
        if self._other_events:  # one readable record shows that those in other formats are strays
            return
        for row, rejection in sorted(events.rejected.items()):
            found = foreign_format(values[row] or b"", rejection)
            self._run_length = 1 + (self._run_length if found == self._last_format else 0)
            self._last_format = found
            is_certain = rejection in (PROTOBUF, UNREADABLE_SCHEMA)  # the registry has said so
            if found and (is_certain or self._run_length > _STRAY_RECORDS):
                self._format_problem = UnreadableFormat(f"the records are {found}")
                return
