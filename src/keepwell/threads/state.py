"""Reads back the custom state of a thread, whichever kind of graph runs it."""

from typing import Any

from sqlalchemy import Connection

from keepwell.langgraph_internals import is_custom_state
from keepwell.storage.rows import ThreadRow
from keepwell.threads import checkpoints, graph_checkpoints


def newest(connection: Connection, thread: ThreadRow) -> checkpoints.Checkpoint:
    if thread.external:
        return checkpoints.Checkpoint(data=graph_checkpoints.newest(connection, thread.key))
    return checkpoints.read(connection, thread.key)


def custom_state(stored: checkpoints.Checkpoint) -> dict[str, Any]:
    channels = checkpoints.unpack(stored.data)["checkpoint"]["channel_values"] if stored.data else {}
    if not (custom := {name: value for name, value in channels.items() if is_custom_state(name)}):
        return {}
    from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

    return dict(JsonPlusSerializer().loads_typed(("msgpack", checkpoints.pack(custom))))
