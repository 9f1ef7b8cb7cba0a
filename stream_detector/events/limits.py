"""The largest input that is read. Anything past a limit is refused before it is scored."""

RECORD_BYTES = 1 << 20
NESTING = 32
"""Levels of objects and arrays, the event itself included."""
EVENT_FIELDS = 10_000
"""Keys of one event at all levels, or columns of one file."""
ROW_LINES = 500
"""The lines that the quoted cells of one CSV row may span."""
MODEL_FIELDS = 2_000
JSON_ARRAY_BYTES = 100 << 20
"""A file that is one JSON array cannot be streamed."""
