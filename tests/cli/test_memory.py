import json
import stat
from pathlib import Path

from tests.support.cli import run_process


def texts(keepwell, *options):
    return [memory["text"] for memory in keepwell("memory", "list", "--json", *options).json]


def test_what_is_added_is_listed_and_found(keepwell):
    assert "No memories" in keepwell("memory", "list").out
    assert "Saved and pinned" in keepwell("memory", "add", "Allergic to peanuts").out
    keepwell("memory", "add", "Owns", "a", "kayak\x1b[2J")
    keepwell("memory", "add", "short", "--key", "answer_style", "--expires", "2999-01-01")
    listed = keepwell("memory", "list").out
    assert "answer_style: short" in listed and "2999-01-0" in listed and "\x1b" not in listed
    assert texts(keepwell, "--limit", 1) == ["Allergic to peanuts"]
    assert texts(keepwell, "--user", "ana") == []
    assert keepwell("memory", "search", "peanut", "--limit", 1, "--json").json[0]["pinned"]


def test_a_refusal_fails_without_repeating_the_text(keepwell):
    outcome = keepwell("memory", "add", "My password is hunter2")
    assert outcome.code == 1
    assert "password" in outcome.err and "hunter2" not in outcome.out + outcome.err


def test_history_shows_what_a_key_held(keepwell):
    for value in ("long", "short"):
        keepwell("memory", "add", value, "--key", "style")
    assert "style: long" in keepwell("memory", "history", "style").out
    assert keepwell("memory", "history", "nothing").code == 1


def test_forget_previews_and_then_removes_without_asking(keepwell, open_assistant, home):
    user = open_assistant().user("me")
    kayak = user.memory.save("Owns a kayak")
    user.threads.load([{"role": "user", "content": "Hello. I own a kayak."}], thread="chat")
    preview = keepwell("memory", "forget", kayak.id, "--preview").out
    assert "Would remove" in preview and "I own a kayak." in preview
    assert texts(keepwell) == ["Owns a kayak"]

    receipt = keepwell("memory", "forget", kayak.id, "--json").json
    assert (receipt["removed"]["memories"], receipt["removed"]["messages"]) == (1, 1)
    assert user.threads.messages("chat")[0].text == "Hello. [forgotten]"
    assert not any(b"kayak" in file.read_bytes() for file in home.rglob("*") if file.is_file())


def test_forgetting_by_words_needs_one_match_and_consent(keepwell):
    for text in ("Likes plums", "Likes jazz"):
        keepwell("memory", "add", text)
    assert "2 memories" in keepwell("memory", "forget", "likes", "--yes").err
    assert keepwell("memory", "forget", "opera", "--yes").code == 1
    assert "--yes" in keepwell("memory", "forget", "jazz").err
    assert keepwell("memory", "forget", "jazz", "--yes").code == 0
    assert texts(keepwell) == ["Likes plums"]


def test_export_then_import_loses_nothing(keepwell, open_assistant, tmp_path):
    assistant = open_assistant()
    memory = assistant.user("me").memory
    memory.save("Cycles to work", replaces=memory.save("Takes the tram").id)
    memory.save("Two\nlines,\xa0\x1b \u202e 爬山", pinned=True, expires="2999-01-01")
    memory.save("n/a", key="last_seen", pinned=False)
    assistant.store.put(("notes", "me"), "first", {"content": "Rows", "weight": 1.5})
    assert keepwell("memory", "export", "mine.json").code == 0
    assert stat.S_IMODE(Path("mine.json").stat().st_mode) == 0o600
    Path("all.json").write_text(json.dumps(assistant.user("me").export(), indent=2))

    for name in ("mine", "all"):
        elsewhere = ("--home", tmp_path / name)
        for _ in range(2):
            outcome = keepwell("memory", "import", f"{name}.json", *elsewhere)
            assert (outcome.code, outcome.out, outcome.err) == (0, "Imported 4.\n", "")
        assert keepwell("memory", "export", *elsewhere).json == memory.export()


def test_import_saves_the_good_rows_and_names_the_lines_of_the_others(keepwell):
    rows = "Key;Text;Pinned\r\n;Aime le thé;\r\npin;4821;\r\n\r\n;Rows;perhaps\r\n;Sings;no\r\n"
    Path("m.csv").write_bytes(rows.encode("utf-16"))
    outcome = keepwell("memory", "import", "m.csv")
    assert (outcome.code, outcome.out) == (1, "Imported 2, refused 2.\n")
    assert [line.split(":")[0] for line in outcome.err.splitlines()] == ["Refused line 3", "Refused line 5"]
    assert "4821" not in outcome.err
    assert texts(keepwell) == ["Aime le thé", "Sings"]


def test_import_reads_standard_input(keepwell):
    outcome = run_process("memory", "import", "-", "--json", stdin="- Rows\n- Sings\n")
    assert outcome.json == {"saved": 2, "refused": [], "skipped": []}


def test_a_path_that_cannot_be_used_is_one_line(keepwell):
    for command, path in (("import", "missing.json"), ("export", "no/folder.json"), ("export", "m.csv")):
        outcome = keepwell("memory", command, path)
        assert (outcome.code, outcome.err.count("\n")) == (2, 1)


def test_an_import_takes_the_encoding_that_is_named(keepwell, tmp_path):
    memories, thread = tmp_path / "memories.md", tmp_path / "thread.json"
    memories.write_bytes("- Café in Zürich\n".encode("mac_roman"))
    thread.write_bytes('[{"role": "user", "content": "Café"}]'.encode("mac_roman"))
    wrong = keepwell("memory", "import", memories, "--encoding", "klingon")
    assert wrong.code == 2 and "no encoding 'klingon'" in wrong.err
    keepwell("memory", "import", memories, "--encoding", "mac_roman")
    assert texts(keepwell) == ["Café in Zürich"]
    keepwell("threads", "import", thread, "--thread", "t", "--encoding", "mac_roman")
    assert keepwell("threads", "show", "t", "--json").json[0]["text"] == "Café"
