"""The stored checkpoint of each thread.

It is read and scrubbed here as plain MessagePack, so that forgetting needs no LangChain and no class of
the user's, and reaches every channel, pending write and custom state alike.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import ormsgpack
from sqlalchemy import Connection, bindparam, insert, select, update

from keepwell.langgraph_internals import MESSAGE_CHANNELS
from keepwell.records import Window, WindowLine
from keepwell.storage.edits import Edit, Scrub, scrub_arguments, scrub_json
from keepwell.storage.schema import checkpoints

Ending = Literal["finished", "waiting", "broken", "overflowed"]

# In a message, these say what it is. Everything else may be something that was said.
_STRUCTURE = frozenset({"id", "type", "role", "name", "status", "tool_call_id", "call_id", "model_provider"})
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
    this = update(checkpoints).where(checkpoints.c.thread_key == key)
    if (summary := scrub(stored.summary)) != stored.summary:
        yield Edit(["summaries"], this.values(summary=summary))
    if not stored.data:
        return
    before = unpack(stored.data)
    channels = scrub_channels(before["checkpoint"]["channel_values"], scrub)
    writes = [[task, name, _scrub_channel(name, value, scrub)] for task, name, value in before["writes"]]
    after = {**before, "checkpoint": {**before["checkpoint"], "channel_values": channels}, "writes": writes}
    if after != before:
        yield Edit(["checkpoints"], this.values(data=pack(after)))


def scrub_channels(channels: dict[str, Any], scrub: Scrub) -> dict[str, Any]:
    return {name: _scrub_channel(name, value, scrub) for name, value in channels.items()}


def _scrub_channel(name: str, value: Any, scrub: Scrub) -> Any:
    return _scrub(value, scrub, in_message=name in MESSAGE_CHANNELS)


def _scrub(value: Any, scrub: Scrub, *, in_message: bool) -> Any:
    if isinstance(value, _Object):
        return _scrub_object(value, scrub, in_message)
    if isinstance(value, list):
        pairs = [(item, _scrub(item, scrub, in_message=in_message)) for item in value]
        # A provider refuses reasoning that no longer matches its signature, so the block goes whole.
        return [new for old, new in pairs if old == new or not (in_message and _is_signed(old))]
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


def _is_signed(block: Any) -> bool:
    return isinstance(block, dict) and ("signature" in block or "encrypted_content" in block)


def unpack(data: bytes) -> Any:
    return ormsgpack.unpackb(
        data, ext_hook=lambda code, inner: _Object(code, unpack(inner)), option=ormsgpack.OPT_NON_STR_KEYS
    )


def pack(value: Any) -> bytes:
    options = ormsgpack.OPT_NON_STR_KEYS | ormsgpack.OPT_PASSTHROUGH_DATACLASS
    return ormsgpack.packb(value, default=lambda it: ormsgpack.Ext(it.code, pack(it.parts)), option=options)
