"""The service's log, as one JSON object on each line."""

import json
import logging
import traceback
from datetime import UTC, datetime
from pathlib import Path


class JsonLines(logging.Formatter):
    """An exception is logged by its type and its frames. Its message may quote a row."""

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage().strip(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info and record.exc_info[0]:
            frames = traceback.extract_tb(record.exc_info[2])
            entry["exception"] = record.exc_info[0].__name__
            entry["frames"] = [f"{Path(f.filename).name}:{f.lineno} {f.name}" for f in frames]
        return json.dumps(entry)


def is_logging_json() -> bool:
    return any(isinstance(each.formatter, JsonLines) for each in logging.getLogger().handlers)


def log_as_json() -> None:
    """Ours, and the warnings of every library."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    logging.getLogger("osdre").handlers.clear()
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
