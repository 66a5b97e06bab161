"""The deletion log holds no text, and is enough to repeat a forget on an older copy of the database."""

import sqlite3
from contextlib import closing

import pytest

from keepwell.forgetting.replay import replay
from keepwell.storage import deletions
from keepwell.testing import ScriptedModel, call
from tests.support.checks import places_holding


def held(assistant):
    sam = assistant.user("sam")
    threads = {each.id: sam.threads.messages(each.id) for each in sam.threads.list()}
    windows = {name: sam.threads.window(name) for name in threads}
    found = [hit.text for hit in sam.threads.search("Kajak kayak")]
    return threads, windows, found, sam.memory.list(), [(it.args, it.status) for it in sam.actions.list()]


@pytest.mark.parametrize("depth", ["memory", "statements", "derived"])
def test_an_older_copy_ends_up_as_the_original_did(open_assistant, home, tmp_path, depth):
    script = [call("save_memory", fact="Owns a kayak", key="boat"), "Enjoy the kayak! It may rain."]
    script += [call("save_memory", fact="Would enjoy Norway"), "Try the fjords."]
    script += [call("send_message", to="ana@example.com", body="Borrow my kayak?")]
    assistant = open_assistant(model=ScriptedModel(script))
    sam = assistant.user("sam")
    sam.send("Ich habe ein Kajak. Wie spät ist es?", "a")
    sam.send("The kayak leaks. Where to go?", "b")
    sam.send("Ask Ana", "c")
    sam.threads.load([{"role": "user", "content": "I sold my zither. Hello."}], "d")
    assistant.user("nobody").erase()  # So that the copy has the key for pseudonyms.
    (older := tmp_path / "older").mkdir()
    with (
        closing(sqlite3.connect(home / "keepwell.db")) as db,
        closing(sqlite3.connect(older / "keepwell.db")) as to,
    ):
        db.backup(to)

    sam.memory.forget("boat", depth=depth, keep=[] if depth == "memory" else ["The kayak leaks."])
    sam.forget("my zither")

    with assistant._db.read() as connection:
        entries = deletions.entries(connection)
    assert not [word for word in ("kayak", "Kajak", "zither", "sam") if word in str(entries)]
    restored = open_assistant(home=older)
    assert held(restored) != held(assistant)
    replay(restored._eraser, entries)
    assert held(restored) == held(assistant) and places_holding(restored, "zither") == []
