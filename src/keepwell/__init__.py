"""Keepwell: an assistant that remembers, really forgets, and never acts unapproved or twice."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from keepwell.context import Context, idempotency_key
from keepwell.errors import (
    AlreadyDecided,
    Busy,
    Cancelled,
    ConfigError,
    InvalidInput,
    KeepwellError,
    ModelError,
    NotFound,
    OutcomeUnknown,
    OverBudget,
    Refused,
    StorageError,
    ToolError,
)
from keepwell.records import (
    Action,
    AuditEntry,
    Hit,
    Memory,
    Mention,
    Message,
    Passage,
    Person,
    Receipt,
    Reply,
    Thread,
    ToolCall,
    Usage,
)

if TYPE_CHECKING:
    from keepwell.api.user import User
    from keepwell.assistant import Assistant
    from keepwell.memory.policy.policy import Policy
    from keepwell.tools.definition import read_only

__all__ = [
    "Action",
    "AlreadyDecided",
    "Assistant",
    "AuditEntry",
    "Busy",
    "Cancelled",
    "ConfigError",
    "Context",
    "Hit",
    "InvalidInput",
    "KeepwellError",
    "Memory",
    "Mention",
    "Message",
    "ModelError",
    "NotFound",
    "OutcomeUnknown",
    "OverBudget",
    "Passage",
    "Person",
    "Policy",
    "Receipt",
    "Refused",
    "Reply",
    "StorageError",
    "Thread",
    "ToolCall",
    "ToolError",
    "Usage",
    "User",
    "idempotency_key",
    "read_only",
]

# Loaded on first use, so that the command starts quickly.
_LATE = {
    "Assistant": "assistant",
    "User": "api.user",
    "Policy": "memory.policy.policy",
    "read_only": "tools.definition",
}


def __getattr__(name: str) -> Any:
    if name not in _LATE:
        raise AttributeError(f"module 'keepwell' has no attribute {name!r}")
    return getattr(import_module(f"keepwell.{_LATE[name]}"), name)
