"""Logs as JSON lines on stderr, with no tokens and no message text."""

import json
import logging
import os
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

from keepwell.errors import StorageError

# Other libraries put requests and arguments into their messages, so of those only the place is kept.
_SAFE_LOGGERS = ("keepwell", "uvicorn")
_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime"}
request_id: ContextVar[str | None] = ContextVar("keepwell_request_id", default=None)


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        ours = record.name.startswith(_SAFE_LOGGERS)
        line: dict[str, Any] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "event": record.getMessage() if ours else f"{record.filename}:{record.lineno}",
        }
        if id := request_id.get():
            line["request_id"] = id
        if record.name.startswith("keepwell"):
            line |= {name: value for name, value in vars(record).items() if name not in _STANDARD_FIELDS}
        if record.exc_info and (error := record.exc_info[1]):
            line["error"] = _describe(error)
        return json.dumps(line, default=str)


def _describe(error: BaseException) -> dict[str, Any]:
    """An exception's text may quote a message, so give its kind and its place."""
    frames = traceback.extract_tb(error.__traceback__)[-8:]
    described = {"type": type(error).__name__, "at": [f"{frame.filename}:{frame.lineno}" for frame in frames]}
    if isinstance(error, StorageError):
        described["detail"] = str(error)
    if error.__cause__:
        described["cause"] = type(error.__cause__).__name__
    return described


def configure_logs(requests: bool) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("keepwell").setLevel(logging.INFO if requests else logging.WARNING)
    # FastMCP installs a handler of its own, which prints tools' arguments. It does so as it is imported,
    # which may be before this or after.
    os.environ["FASTMCP_LOG_ENABLED"] = "false"
    fastmcp = logging.getLogger("fastmcp")
    fastmcp.handlers.clear()
    fastmcp.propagate = True
    fastmcp.setLevel(logging.WARNING)
