"""Things that many tests look for."""

import subprocess
import time

from langchain_core.messages import AIMessage, ToolMessage
from sqlalchemy import select

from keepwell.storage.schema import metadata


def text_of(messages):
    """All that a request shows the model."""
    return "\n".join(f"{each.text} {getattr(each, 'tool_calls', '') or ''}" for each in messages)


def results_in(messages):
    return [each.text for each in messages if isinstance(each, ToolMessage)]


def assert_well_formed(messages):
    """Every call is answered, once, before anything else is said."""
    open_calls = []
    for message in messages:
        if isinstance(message, ToolMessage):
            open_calls.remove(message.tool_call_id)
            continue
        assert open_calls == []
        if isinstance(message, AIMessage):
            open_calls = [call["id"] for call in message.tool_calls + message.invalid_tool_calls]
    assert open_calls == []


def places_holding(assistant, word):
    """The tables, and the files in the home, in which a word can still be found."""
    home, wanted = assistant.settings.home, word.lower().encode()
    with assistant._db.read() as connection:
        places = [
            name
            for name, table in metadata.tables.items()
            if word.lower() in repr([tuple(row) for row in connection.execute(select(table))]).lower()
        ]
    return places + [
        file.name for file in home.rglob("*") if file.is_file() and wanted in bytes_of(file).lower()
    ]


def bytes_of(file):
    # Closing a file in this process would drop SQLite's locks on it.
    return subprocess.run(["cat", file], capture_output=True, check=False).stdout


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return value
