"""The stored checkpoint of each thread.

It is read and scrubbed here as plain MessagePack, so that forgetting needs no LangChain and no class of
the user's, and reaches every channel, pending write and custom state alike.
"""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import ormsgpack
from sqlalchemy import Connection, bindparam, insert, select, update

from keepwell.context import ACTION
from keepwell.langgraph_internals import CONTROL_CHANNELS, MESSAGE_CHANNELS, ROUTING_CHANNELS
from keepwell.reasoning import without_reasoning
from keepwell.records import Window, WindowLine
from keepwell.storage.edits import FORGOTTEN, WIPE, Edit, Scrub, scrub_arguments, scrub_json
from keepwell.storage.schema import checkpoints

Ending = Literal["finished", "waiting", "broken", "overflowed"]

# The id of a message from the transcript is this and its position.
TRANSCRIPT_ID = "transcript-"
# In a message, these say what it is. Everything else may be something that was said.
_STRUCTURE = frozenset(
    {"id", "type", "role", "name", "status", "tool_call_id", "call_id", "model_provider", "__type"}
)
_ROLES: dict[str, Literal["user", "assistant", "tool"]] = {"human": "user", "ai": "assistant", "tool": "tool"}

_THIS = checkpoints.c.thread_key == bindparam("key")
_READ = select(*checkpoints.c["through", "ending", "summary", "data"]).where(_THIS)
_WRITE = update(checkpoints).where(_THIS)


@dataclass
class Checkpoint:
    through: int = 0
    ending: Ending = "finished"
    summary: str = ""
    data: bytes = b""


@dataclass
class _Object:
    """A serialised object: its module, its class, then its contents."""

    code: int
    parts: Any


def read(connection: Connection, key: str) -> Checkpoint:
    row = connection.execute(_READ, {"key": key}).first()
    return Checkpoint(*row) if row else Checkpoint()


def write(connection: Connection, key: str, stored: Checkpoint) -> None:
    if not connection.execute(_WRITE, {"key": key, **vars(stored)}).rowcount:
        connection.execute(insert(checkpoints), {"thread_key": key, **vars(stored)})


def reopen(connection: Connection, key: str) -> None:
    """Have the next turn check the window against the ledger."""
    connection.execute(_WRITE.where(checkpoints.c.ending == "finished"), {"key": key, "ending": "broken"})


def discard(connection: Connection, key: str, summary_only: bool) -> None:
    """Have a later turn make the summary, or the whole window, from the transcript. Custom state stays."""
    stored = read(connection, key)
    if summary_only:
        stored.summary = stored.summary and FORGOTTEN
    elif stored.data:
        held = unpack(stored.data)
        channels = held["checkpoint"]["channel_values"]
        kept = {name: value for name, value in channels.items() if name not in MESSAGE_CHANNELS}
        held["checkpoint"]["channel_values"], held["writes"] = kept, []
        stored = Checkpoint(ending="broken", data=pack(held))
    if stored.data:
        write(connection, key, stored)


def window(stored: Checkpoint) -> Window:
    held = unpack(stored.data)["checkpoint"]["channel_values"].get("messages", []) if stored.data else []
    # A user's own graph may keep other things under that name.
    objects = [each.parts for each in held if isinstance(each, _Object)] if isinstance(held, list) else []
    messages = [parts[2] for parts in objects if str(parts[0]).startswith("langchain_core.messages")]
    lines = [WindowLine(role=_ROLES.get(each["type"], "assistant"), text=_text(each)) for each in messages]
    return Window(summary=stored.summary, messages=lines)


def _text(message: dict[str, Any]) -> str:
    blocks = [message["content"]] if isinstance(message["content"], str) else message["content"]
    said = "".join(block if isinstance(block, str) else block.get("text", "") for block in blocks)
    calls = [f"{call['name']}({call['args']})" for call in message.get("tool_calls", [])]
    return "\n".join(filter(None, [said, *calls]))


def edits(connection: Connection, key: str, scrub: Scrub) -> Iterator[Edit]:
    stored = read(connection, key)
    if not stored.data:
        return
    this = update(checkpoints).where(checkpoints.c.thread_key == key)
    before = unpack(stored.data)
    held = before["checkpoint"]["channel_values"]
    positions = [at for each in held.get("messages", []) if (at := _position(each)) is not None]
    first, last = (positions[0], positions[-1]) if positions else (stored.through, stored.through)
    could_hold_it = any(at is not None and at < first for at in (scrub.stated_from, scrub.derived_from))
    if stored.summary not in ("", FORGOTTEN) and (could_hold_it or scrub(stored.summary) != stored.summary):
        # A summary rewords, so it goes whole. The next turn makes another.
        yield Edit(["summaries"], this.values(summary=FORGOTTEN))
    channels = scrub_channels(held, scrub, last)
    writes = [
        [task, name, _scrub_channel(name, value, scrub, last)] for task, name, value in before["writes"]
    ]
    after = {**before, "checkpoint": {**before["checkpoint"], "channel_values": channels}, "writes": writes}
    if after != before:
        yield Edit(["checkpoints"], this.values(data=pack(after)))


def scrub_channels(channels: dict[str, Any], scrub: Scrub, last: int = sys.maxsize) -> dict[str, Any]:
    """`last` is the position of the newest turn. What has no position of its own is taken to be that late."""
    return {name: _scrub_channel(name, value, scrub, last) for name, value in channels.items()}


def _scrub_channel(name: str, value: Any, scrub: Scrub, last: int) -> Any:
    if name.startswith(ROUTING_CHANNELS):
        return value
    if isinstance(value, list) and value and all(map(_fields, value)):
        return list(_scrub_window(value, scrub, last))
    if name in MESSAGE_CHANNELS:
        return _scrub(value, scrub.written_at(last), in_message=True)
    # State outlives the turn that wrote it, so keeping a turn does not keep it.
    if scrub.derived_from is not None:
        return _scrub(value, WIPE, in_message=True) if name in CONTROL_CHANNELS else _emptied(value)
    return _scrub(value, scrub, in_message=False)


def _scrub_window(window: list[_Object], scrub: Scrub, last: int) -> Iterator[_Object]:
    asked = last
    for message in window:
        fields, position = _fields(message), _position(message)
        asked = position if position is not None else asked
        if fields["type"] == "ai" and scrub.cut:
            fields = fields | without_reasoning(fields)
        if fields["type"] in ("ai", "tool") and scrub.written_at(asked) is WIPE:
            fields = _wiped(fields)
        elif scrub.cut and (
            position is not None or (fields["type"] == "ai" and not fields.get("tool_calls"))
        ):
            said = Scrub(partial(scrub.said_at, asked + 1 if position is None else position))
            fields = fields | {"content": _scrub(fields["content"], said, in_message=True)}
        module, kind, _, *rest = message.parts
        yield _Object(message.code, [module, kind, _scrub(fields, scrub, in_message=True), *rest])


def _fields(value: Any) -> dict[str, Any]:
    """Those of a LangChain message. Empty for anything else."""
    parts: Any = value.parts if isinstance(value, _Object) and isinstance(value.parts, list) else [""]
    return parts[2] if str(parts[0]).startswith("langchain_core.messages") else {}


def _position(message: Any) -> int | None:
    name = str(_fields(message).get("id"))
    return int(name.removeprefix(TRANSCRIPT_ID)) if re.fullmatch(rf"{TRANSCRIPT_ID}\d+", name) else None


def _wiped(fields: dict[str, Any]) -> dict[str, Any]:
    """All that stays is which tools were called, and the status of an action."""
    calls = [{**call, "args": {}} for call in fields.get("tool_calls", [])]
    broken = [{**call, "args": "", "error": None} for call in fields.get("invalid_tool_calls", [])]
    artifact = fields.get("artifact")
    blank = {
        "content": "" if calls else FORGOTTEN,
        "additional_kwargs": {},
        "response_metadata": {},
        "usage_metadata": None,
        "tool_calls": calls,
        "invalid_tool_calls": broken,
        "artifact": {ACTION: artifact[ACTION]} if isinstance(artifact, dict) and ACTION in artifact else None,
    }
    return {name: blank.get(name, value) for name, value in fields.items()}


def _emptied(value: Any) -> Any:
    """A value of the same type where there is one, so that the state's reducers still work."""
    if not isinstance(value, _Object):
        return b"" if isinstance(value, bytes) else scrub_json(value, WIPE)
    if (
        not isinstance(value.parts, list)
        or len(value.parts) < 3
        or not isinstance(value.parts[2], dict | list)
    ):
        return None
    module, kind, contents, *rest = value.parts
    emptied = {name: _emptied(each) for name, each in contents.items()} if isinstance(contents, dict) else []
    return _Object(value.code, [module, kind, emptied, *rest])


def _scrub(value: Any, scrub: Scrub, *, in_message: bool) -> Any:
    if isinstance(value, _Object):
        return _scrub_object(value, scrub, in_message)
    if isinstance(value, list):
        return [_scrub(item, scrub, in_message=in_message) for item in value]
    if isinstance(value, dict) and in_message:
        return {name: _scrub_field(name, item, scrub) for name, item in value.items()}
    if isinstance(value, dict):
        return {
            scrub_json(name, scrub): _scrub(item, scrub, in_message=False) for name, item in value.items()
        }
    return scrub_json(value, scrub)


def _scrub_field(name: str, value: Any, scrub: Scrub) -> Any:
    if name in _STRUCTURE:
        return value
    if name in ("args", "input") and isinstance(value, dict):
        return scrub_arguments(value, scrub)
    return _scrub(value, scrub, in_message=name != "artifact")


def _scrub_object(value: _Object, scrub: Scrub, in_message: bool) -> _Object:
    if not isinstance(value.parts, list) or len(value.parts) < 3:
        return value
    module, kind, contents, *rest = value.parts
    if kind == "Send":
        contents = [contents[0], *_scrub(contents[1:], scrub, in_message=in_message)]
    elif isinstance(contents, dict) and not in_message:
        contents = {field: _scrub(item, scrub, in_message=False) for field, item in contents.items()}
    else:
        contents = _scrub(contents, scrub, in_message=in_message)
    return _Object(value.code, [module, kind, contents, *rest])


def unpack(data: bytes) -> Any:
    return ormsgpack.unpackb(
        data, ext_hook=lambda code, inner: _Object(code, unpack(inner)), option=ormsgpack.OPT_NON_STR_KEYS
    )


def pack(value: Any) -> bytes:
    options = ormsgpack.OPT_NON_STR_KEYS | ormsgpack.OPT_PASSTHROUGH_DATACLASS
    return ormsgpack.packb(value, default=lambda it: ormsgpack.Ext(it.code, pack(it.parts)), option=options)
