"""One JSON object a line, on stderr. Nothing that is logged holds a secret or an event's values."""

import json
import logging
from datetime import UTC, datetime
from functools import partial

_logger = logging.getLogger("stream_detector")


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        entry = {"time": time, "level": record.levelname.lower(), "message": record.getMessage()}
        return json.dumps(entry | getattr(record, "details", {}), default=str)


def configure(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines())
    _logger.handlers, _logger.propagate = [handler], False
    _logger.setLevel(level.upper())


def _log(level: int, message: str, /, **details: object) -> None:
    _logger.log(level, message, extra={"details": details})


debug = partial(_log, logging.DEBUG)
info = partial(_log, logging.INFO)
warning = partial(_log, logging.WARNING)
error = partial(_log, logging.ERROR)
