import io
import json
import tracemalloc
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from keepwell.api.admin import database_of
from keepwell.errors import InvalidInput, TooLarge
from keepwell.imports import files, json_stream
from keepwell.imports.files import Export
from keepwell.imports.json_stream import JsonStream
from keepwell.imports.threads import ThreadImport
from keepwell.settings import DEFAULT_EMBEDDER
from keepwell.storage import deletions
from keepwell.testing import ScriptedModel
from tests.support.checks import eventually
from tests.support.exports import KAYAK, MARCH, chatgpt, chatgpt_message, claude, open_webui, zipped

SAID = [("user", "I own a kayak."), ("assistant", "A fine boat.")]
EXPORTS = {
    "chatgpt": [chatgpt("c", *KAYAK)],
    "chatgpt zip": zipped(
        {"x/conversations-000.json": [], "x/conversations-001.json": [chatgpt("c", *KAYAK)], "user.json": {}}
    ),
    "claude zip": zipped(
        {
            "conversations.json": [claude("c"), {"uuid": "d", "chat_messages": []}],
            "memories.json": [{"conversations_memory": "Rows."}],
        }
    ),
    "open webui": [{"id": "c", "user_id": "u", "chat": open_webui()}],
    "open webui legacy": [open_webui()],
    "timestamps": [
        {"role": "user", "content": [{"type": "text", "text": "I own a kayak."}], "timestamp": MARCH * 1000},
        {"role": "assistant", "content": ""},
        {"role": "assistant", "content": "A fine boat.", "created_at": "2025-03-10T09:01:00Z"},
    ],
}


def load(assistant, content):
    data = content if isinstance(content, bytes) else json.dumps(content).encode()
    job = ThreadImport(assistant, assistant.user("me"), Export(io.BytesIO(data), "export"))
    assert list(job.run()) == list(range(1, job.total + 1))
    return job.report


@pytest.mark.parametrize("form", EXPORTS)
def test_an_export_is_imported_once_with_its_dates(keepwell, tmp_path, form):
    content = EXPORTS[form]
    (tmp_path / "export").write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    assert keepwell("threads", "import", "export").code == 0
    assert "already imported: 1" in keepwell("threads", "import", "export").out
    (thread,) = keepwell("threads", "list", "--json").json
    messages = keepwell("threads", "show", thread["id"], "--json").json
    assert [(each["role"], each["text"], each["at"][:10]) for each in messages] == [
        (*each, "2025-03-10") for each in SAID
    ]


@pytest.mark.parametrize("form", ["chatgpt", "open webui legacy", "timestamps"])
def test_a_deleted_thread_comes_back_only_on_request(keepwell, tmp_path, form):
    (tmp_path / "export").write_text(json.dumps(EXPORTS[form]))
    (thread,) = keepwell("threads", "import", "export", "--json").json
    assert keepwell("threads", "delete", thread["id"]).code == 0
    again = keepwell("threads", "import", "export")
    assert "you deleted here: 1" in again.out and "--restore-forgotten" in again.err
    assert keepwell("threads", "list", "--json").json == []
    assert keepwell("threads", "import", "export", "--user", "ana", "--json").json
    assert keepwell("threads", "import", "export", "--restore-forgotten", "--json").json
    assert "already imported: 1" in keepwell("threads", "import", "export").out


def test_the_log_keeps_a_deleted_thread_out_without_holding_its_name(open_on_both):
    assistant = open_on_both()
    me = assistant.user("me")
    me.threads.load([{"role": "user", "content": "Hello"}], "my-divorce")
    exported = json.dumps(me.export(), default=str).encode()
    me.threads.delete("my-divorce")
    assert load(assistant, exported).skipped == {"conversations that you deleted here": 1}
    with database_of(assistant.admin).read() as connection:
        assert "divorce" not in str(deletions.entries(connection))


@pytest.mark.parametrize("form", ["chatgpt", "timestamps"])
def test_a_forgotten_sentence_does_not_come_back(open_assistant, form):
    assistant = open_assistant()
    me = assistant.user("me")
    (thread,) = load(assistant, EXPORTS[form]).threads
    me.threads.forget(thread.id, 0)
    assert not load(assistant, EXPORTS[form]).messages
    assert "kayak" not in str(me.export())


def test_the_folder_that_a_browser_unpacked_is_read_too(keepwell, tmp_path):
    zipfile.ZipFile(io.BytesIO(EXPORTS["claude zip"])).extractall(tmp_path / "data")
    outcome = keepwell("threads", "import", "data")
    assert "2 messages" in outcome.out and "memory import data" in outcome.err


def test_what_is_skipped_is_counted_and_the_rest_is_imported(open_on_both):
    assistant = open_on_both()
    long = chatgpt_message("user", "\ud83d" + "x" * 100_000)
    report = load(assistant, [{"mapping": 7}, chatgpt("a", *KAYAK), chatgpt("b", long), chatgpt("c")])
    assert report.skipped == {
        "conversations that are damaged": 1,
        "conversations with no messages": 1,
        "system, tool and hidden messages": 5,
        "messages that were edited or regenerated": 2,
        "ends of messages past 100,000 characters": 1,
    }
    assert [(each.id, str(each.updated_at.date())) for each in report.threads] == [
        ("chatgpt-a", "2025-03-10"),
        ("chatgpt-b", "2025-03-10"),
    ]


def test_a_later_export_adds_only_the_later_messages(open_assistant):
    assistant = open_assistant()
    load(assistant, [chatgpt("a", *KAYAK)])
    for added in (1, 0):
        assert load(assistant, [chatgpt("a", *KAYAK, chatgpt_message("user", "Sold it."))]).messages == added
    assert [each.text for each in assistant.user("me").threads.messages("chatgpt-a")][1:] == [
        "A fine boat.",
        "Sold it.",
    ]


def test_a_later_export_leaves_a_thread_that_was_continued_here(open_assistant):
    assistant = open_assistant()
    load(assistant, [chatgpt("a", *KAYAK)])
    assistant.user("me").threads.load([{"role": "user", "content": "Here now."}], "chatgpt-a")
    assert not load(assistant, [chatgpt("a", *KAYAK, *[chatgpt_message("user", "Sold it.")] * 3)]).messages


def test_an_import_calls_no_model_and_pins_nothing(open_assistant):
    model = ScriptedModel([])
    assistant = open_assistant(model=model, memory={"extract": True})
    load(assistant, [chatgpt("a", chatgpt_message("user", "I am allergic to peanuts."))])
    assistant.upkeep()
    assert not model.requests and not assistant.user("me").memory.list()


def test_a_file_of_ones_own_is_read_by_extraction(open_assistant):
    model = ScriptedModel([])
    assistant = open_assistant(model=model, memory={"extract": True})
    load(assistant, [{"role": "user", "content": "I live in Tartu."}])
    eventually(lambda: "I live in Tartu." in str(model.requests))


def test_what_was_said_is_recalled_straight_after_an_import(keepwell, open_assistant, tmp_path):
    (tmp_path / "a.json").write_text(json.dumps(EXPORTS["chatgpt"]))
    keepwell("threads", "import", "a.json")
    recalled = str(open_assistant().user("me").memory.recall("Where can I store the kayak that I own?"))
    assert "I own a kayak." in recalled and "2025" in recalled


def test_the_real_embedder_recalls_imported_words_by_their_meaning(open_assistant):
    assistant = open_assistant(embedder=DEFAULT_EMBEDDER)
    said = ["My daughter plays the cello. How often are strings changed?", "I hate long flights."]
    data = json.dumps([chatgpt(str(n), chatgpt_message("user", text)) for n, text in enumerate(said)])
    job = ThreadImport(assistant, assistant.user("me"), Export(io.BytesIO(data.encode()), "export"))
    list(job.run())
    job.index(lambda done, total: None)
    recalled = str(assistant.user("me").memory.recall("What birthday present for my kid, who is musical?"))
    assert '"My daughter plays the cello." (2025-03-10)' in recalled and "flights" not in recalled


def test_what_retention_would_delete_at_once_is_not_imported(open_assistant):
    report = load(open_assistant(threads={"retention_days": 30}), EXPORTS["chatgpt"])
    assert report.skipped == {"conversations that are older than the retention period": 1}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (EXPORTS["chatgpt zip"][:-30], "damaged or incomplete"),
        (zipped({"inner.zip": b""}), "no conversations.json"),
        (json.dumps([chatgpt("a", *KAYAK)] * 2).encode()[:-9], "line 1, is not JSON"),
        (json.dumps(EXPORTS["chatgpt"]).encode()[:-1], "is not JSON"),
        (b"[" * 100_000, "nested too deeply"),
        ([{"id": user, "user_id": user, "chat": open_webui()} for user in "ab"], "several users"),
        ({"results": [{"memory": "Rows"}]}, "memory import"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_export_imports_nothing(open_assistant, content, cause):
    assistant = open_assistant()
    with pytest.raises(InvalidInput, match=cause):
        load(assistant, content)
    assert not assistant.user("me").threads.list()


def test_a_zip_that_expands_too_far_is_refused_unread(monkeypatch):
    monkeypatch.setattr(files, "LIMIT_MB", 1)
    Export(io.BytesIO(zipped({"conversations.json": [], "photo.png": bytes(2**21)})), "a.zip")
    with pytest.raises(TooLarge, match="expands past the limit of 1 MB"):
        Export(io.BytesIO(zipped({"conversations.json": bytes(2**21)})), "a.zip")


def test_one_endless_item_is_refused(monkeypatch):
    monkeypatch.setattr(json_stream, "ITEM_LIMIT_MB", 1)
    with pytest.raises(TooLarge, match="1 MB for one item"):
        list(JsonStream(io.StringIO('["' + "x" * 2**22), "a").items(()))


def test_memory_does_not_grow_with_the_export():
    export = Export(
        io.BytesIO(zipped({"conversations.json": [{"text": "x" * 2**16}] * 1000})), "a.zip", "utf-8"
    )
    tracemalloc.start()
    count = sum(1 for _ in export.items(()))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 1000 and peak < export.size / 6


values = st.recursive(
    st.none() | st.booleans() | st.floats(allow_nan=False) | st.text('a"\\\né😀 ,]'),
    lambda inner: st.lists(inner) | st.dictionaries(st.text("ab"), inner),
    max_leaves=8,
)


class Trickle(io.StringIO):
    def read(self, _size):
        return super().read(3)


@given(st.lists(values, max_size=4), st.booleans())
def test_items_are_the_same_wherever_the_chunks_end(items, is_wrapped):
    text = json.dumps({"count": 10, "results": items} if is_wrapped else items, indent=1)
    assert [item for _, item in JsonStream(Trickle(text), "a").items(["results"])] == items
