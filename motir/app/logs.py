"""Log output for the `motir` command and its child processes. A library user's logging is left alone."""

import json
import logging
from datetime import UTC, datetime


class _Text(logging.Formatter):
    def formatTime(self, record: logging.LogRecord, datefmt: str | None = None) -> str:
        return _time(record)


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {"time": _time(record), "level": record.levelname.lower(), "logger": record.name}
        entry |= {"message": record.getMessage(), **getattr(record, "motir", {})}
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return json.dumps(entry, default=str)


def configure_logging(level: str, format: str) -> None:
    """To standard error. Handlers that the app set up on import stay, unless JSON is asked for."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Json() if format == "json" else _Text("%(asctime)s %(levelname)-7s %(message)s"))
    threshold = logging.getLevelNamesMapping()[level.upper()]
    logging.basicConfig(level=max(threshold, logging.INFO), handlers=[handler], force=format == "json")
    logging.getLogger("motir").setLevel(threshold)
    logging.getLogger("alembic").setLevel(logging.WARNING)


def _time(record: logging.LogRecord) -> str:
    return (
        datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    )
