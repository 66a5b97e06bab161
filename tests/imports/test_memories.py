import json

import pytest

from keepwell.imports import memories
from tests.support.exports import KAYAK, chatgpt, claude, mem0, zipped

CLAUDE = [{"conversations_memory": "**Personal context**\n\nOwns a kayak.", "account_uuid": "a"}]


def held(keepwell, user="me"):
    return keepwell("memory", "list", "--json", "--user", user).json


@pytest.mark.parametrize("streamed_from", [8, 0], ids=["small", "large"])
@pytest.mark.parametrize(
    "content",
    [
        mem0("Owns a kayak."),
        {"results": [mem0("Owns a kayak.")], "relations": []},
        {
            "count": 1,
            "next": None,
            "previous": None,
            "results": [mem0("Owns a kayak.") | {"categories": ["a"], "expiration_date": None}],
        },
    ],
    ids=["one", "all", "platform"],
)
def test_mem0s_forms_give_one_dated_memory_and_no_warning(
    keepwell, tmp_path, monkeypatch, content, streamed_from
):
    monkeypatch.setattr(memories, "_STREAMED_FROM_MB", streamed_from)
    (tmp_path / "a.json").write_text(json.dumps(content))
    for _ in range(2):
        outcome = keepwell("memory", "import", "a.json")
        assert (outcome.code, outcome.err) == (0, "")
    assert [(m["text"], m["pinned"], m["created_at"][:10]) for m in held(keepwell)] == [
        ("Owns a kayak.", False, "2025-03-10")
    ]


def test_each_memory_of_a_dump_goes_to_its_user(keepwell, tmp_path):
    (tmp_path / "a.json").write_text(
        json.dumps([mem0("Rows", "sam"), mem0("Sings", "ana", 2), {"memory": "Runs"}])
    )
    assert keepwell("memory", "import", "a.json", "--json").json["users"] == {"sam": 1, "ana": 1, "me": 1}
    assert [held(keepwell, user)[0]["text"] for user in ("sam", "ana", "me")] == ["Rows", "Sings", "Runs"]


@pytest.mark.parametrize(
    ("data", "skipped"),
    [
        (zipped({"conversations.json": [chatgpt("c", *KAYAK)]}), ["It asks ChatGPT to forget."]),
        (zipped({"conversations.json": [claude("c")], "memories.json": CLAUDE}), []),
        (
            json.dumps([CLAUDE[0] | {"project_memories": {"p": "A menu."}}]).encode("utf-16"),
            ["It is about one of Claude's projects."],
        ),
    ],
    ids=["chatgpt", "claude", "claude's memories alone"],
)
def test_what_another_assistant_remembered(keepwell, tmp_path, data, skipped):
    (tmp_path / "export").write_bytes(data)
    assert [
        each["reason"] for each in keepwell("memory", "import", "export", "--json").json["skipped"]
    ] == skipped
    assert [each["text"] for each in held(keepwell)] == ["Owns a kayak."]


def test_a_short_file_in_a_windows_code_page(keepwell, tmp_path):
    (tmp_path / "a.md").write_bytes("- Любит чай".encode("cp1251"))
    (tmp_path / "b.md").write_bytes("- Città di Roma".encode("cp1252"))
    assert (
        keepwell("memory", "import", "a.md").code
        == keepwell("memory", "import", "b.md", "--encoding", "cp1252").code
        == 0
    )
    assert [each["text"] for each in held(keepwell)] == ["Любит чай", "Città di Roma"]


@pytest.mark.parametrize(
    "content", [[chatgpt("c", *KAYAK)], CLAUDE, mem0("Owns a kayak.")], ids=["chatgpt", "claude", "mem0"]
)
def test_a_memory_that_was_forgotten_is_not_imported_again(keepwell, tmp_path, content):
    (tmp_path / "a.json").write_text(json.dumps(content))
    keepwell("memory", "import", "a.json")
    assert keepwell("memory", "forget", held(keepwell)[0]["id"], "--yes").code == 0
    assert "forgotten" in keepwell("memory", "import", "a.json").err and not held(keepwell)
    assert keepwell("memory", "import", "a.json", "--restore-forgotten").code == 0 and held(keepwell)
