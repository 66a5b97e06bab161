"""Copies what is said in a user's graph into the transcript, where search, export and forgetting read it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from datetime import tzinfo
from hashlib import blake2b
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage, convert_to_messages
from sqlalchemy import Connection, select

from keepwell.limits import TOOL_RESULT
from keepwell.records import ToolCall, Usage
from keepwell.storage import schema
from keepwell.storage.rows import ThreadRow
from keepwell.text import clean, clean_json
from keepwell.threads import transcript
from keepwell.threads.quotes import QUOTED_THREADS


def mirror(connection: Connection, thread: ThreadRow, state: Any, extract_in: tzinfo | None) -> int | None:
    """Adds what is new in the state's `messages`. Gives the position of the user's newest message.

    `thread` is locked. `extract_in` is the user's zone, if memories are extracted in the background.
    """
    messages = as_messages(state)
    table = schema.messages
    stored = select(table.c.request_id, table.c.position).where(table.c.thread_key == thread.key)
    positions: dict[str, int] = dict(connection.execute(stored).all())
    lines: list[dict[str, Any]] = []
    asked: tuple[int, int] | None = None
    reply = None
    for index, message in enumerate(messages):
        if (role := _role(message)) is None:
            continue
        name = blake2b(f"{thread.key} {message.id or index}".encode(), digest_size=16).hexdigest()
        if name not in positions:
            positions[name] = thread.length + len(lines)
            day = schema.now().astimezone(extract_in).date().isoformat()
            line = {"role": role, "text": clean(message.text), "request_id": name}
            lines.append(line | {"extract_day": day if extract_in and role == "user" else None})
        asked, reply = ((index, positions[name]), None) if role == "user" else (asked, positions[name])
    if lines:
        transcript.append(connection, thread, thread.length, lines)
    if asked:
        _describe(connection, thread.key, asked[1], messages[asked[0] :], reply)
    return asked[1] if asked else None


def as_messages(state: Any) -> list[BaseMessage]:
    """A graph may keep messages as pairs or dicts, or use the name for something else."""
    with suppress(ValueError, TypeError, NotImplementedError):
        return convert_to_messages(state) if isinstance(state, list) else []
    return []


def _role(message: BaseMessage) -> str | None:
    # LangChain's middleware marks what it writes in the user's voice, such as a summary.
    if not clean(message.text).strip() or "lc_source" in message.additional_kwargs:
        return None
    if isinstance(message, HumanMessage):
        return "user"
    return "assistant" if isinstance(message, AIMessage) and not message.tool_calls else None


def _describe(
    connection: Connection, key: str, position: int, turn: Sequence[BaseMessage], reply: int | None
) -> None:
    [row] = transcript.read(connection, key, position, 1)
    earlier = row.details or {"sources": [], "recalled": [], "usage": asdict(Usage())}
    calls, quoted = dict(earlier.get("tool_calls", {})), dict(earlier.get("quoted", {}))
    names: dict[str | None, str] = {}
    for message in turn:
        for call in message.tool_calls if isinstance(message, AIMessage) else ():
            name = names[call["id"]] = f"{message.id} {call['id']}"
            made = ToolCall(id=str(call["id"]), name=call["name"], args=clean_json(call["args"]))
            calls[name] = asdict(made)
        if isinstance(message, ToolMessage) and (name := names.get(message.tool_call_id, "")):
            calls[name] |= {"result": clean(message.text[:TOOL_RESULT]), "failed": message.status == "error"}
            if isinstance(message.artifact, dict) and QUOTED_THREADS in message.artifact:
                quoted[name] = message.artifact[QUOTED_THREADS]
    details = earlier | {"answered": reply is not None, "reply": reply, "tool_calls": calls, "quoted": quoted}
    if details != row.details:
        transcript.describe_turn(connection, key, position, details)
    if (seen := clean(turn[0].text)) != (row.guarded or row.text):  # A guard middleware has rewritten it.
        transcript.set_guarded(connection, key, position, seen)
