"""Keepwell: an assistant that remembers, really forgets, and never acts unapproved or twice."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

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

if TYPE_CHECKING:
    from keepwell.api.user import User
    from keepwell.assistant import Assistant
    from keepwell.context import Context, idempotency_key
    from keepwell.memory.policy.policy import Policy
    from keepwell.records import (
        Action,
        Hit,
        Memory,
        Message,
        Passage,
        Receipt,
        Reply,
        Thread,
        ToolCall,
        Usage,
    )
    from keepwell.tools.definition import read_only

__all__ = [
    "Action",
    "AlreadyDecided",
    "Assistant",
    "Busy",
    "Cancelled",
    "ConfigError",
    "Context",
    "Hit",
    "InvalidInput",
    "KeepwellError",
    "Memory",
    "Message",
    "ModelError",
    "NotFound",
    "OutcomeUnknown",
    "OverBudget",
    "Passage",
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

# Loaded on first use, so that the command starts quickly. The other names are records.
_MODULES = {
    "Assistant": "assistant",
    "User": "api.user",
    "Context": "context",
    "idempotency_key": "context",
    "Policy": "memory.policy.policy",
    "read_only": "tools.definition",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'keepwell' has no attribute {name!r}")
    return getattr(import_module(f"keepwell.{_MODULES.get(name, 'records')}"), name)
