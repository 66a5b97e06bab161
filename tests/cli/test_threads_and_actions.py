import json
import subprocess
import sys

import pytest

from keepwell import OutcomeUnknown
from keepwell.testing import ScriptedModel, call

SAID = [
    {"role": "user", "content": "Paint the shed \x1b[31mgreen", "at": "2024-03-10T09:00:00Z"},
    {"role": "assistant", "content": "Will do"},
]


@pytest.mark.parametrize(
    "data",
    [
        json.dumps(SAID).encode(),
        "\r\n".join(map(json.dumps, SAID)).encode("utf-16"),
        json.dumps({"messages": SAID}, indent=2).encode("utf-8-sig"),
    ],
    ids=["list", "lines", "object"],
)
def test_import_then_list_show_search_and_delete(keepwell, tmp_path, data):
    (tmp_path / "chat.json").write_bytes(data)
    assert keepwell("threads", "import", "chat.json", "--thread", "shed").code == 0
    assert [each["text"] for each in keepwell("threads", "show", "shed", "--json").json] == [
        each["content"] for each in SAID
    ]
    for shown in (
        keepwell("threads", "list"),
        keepwell("threads", "show", "shed"),
        keepwell("threads", "search", "paint"),
    ):
        assert "Paint the shed" in shown.out and "\x1b" not in shown.out
    assert "\n1. assistant, " in keepwell("threads", "show", "shed").out
    assert keepwell("threads", "show", "shed", "--user", "lena").code == 1
    assert "messages: 2" in keepwell("threads", "delete", "shed").out
    assert keepwell("threads", "list", "--json").json == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no messages"),
        ('[\n{"role": }]', "line 2"),
        ('[{"role": "user", "content": "a", "at": "03/04/2024"}]', "Message 1"),
    ],
)
def test_a_bad_file_imports_nothing(keepwell, tmp_path, text, cause):
    (tmp_path / "chat.json").write_text(text)
    outcome = keepwell("threads", "import", "chat.json")
    assert outcome.code == 2 and cause in outcome.err
    assert keepwell("threads", "list", "--json").json == []


def test_a_conversation_with_no_id_is_not_imported_twice(keepwell, tmp_path):
    undated = [{"role": "user", "content": "Hello"}]
    on_another_day = [SAID[0] | {"at": "2024-04-10T09:00:00Z"}, SAID[1]]
    for said in (SAID, undated, on_another_day) * 2:
        (tmp_path / "chat.json").write_text(json.dumps(said))
        assert keepwell("threads", "import", "chat.json").code == 0
    assert sorted(each["length"] for each in keepwell("threads", "list", "--json").json) == [1, 2, 2]


def test_an_export_imports_again_after_an_erase(keepwell, open_assistant, tmp_path):
    me = open_assistant().user("me")
    me.threads.load(SAID, "shed", private=True)
    me.memory.save("Rows")
    (tmp_path / "all.json").write_text(keepwell("export").out)
    assert keepwell("erase").code == 2 and me.memory.list()
    assert keepwell("erase", "--yes", "--json").json["removed"]["memories"] == 1
    for _ in range(2):
        assert (
            keepwell("threads", "import", "all.json").code
            == keepwell("memory", "import", "all.json").code
            == 0
        )
    assert [(each.id, each.length, each.private) for each in me.threads.list()] == [("shed", 2, True)]
    assert [each.text for each in me.memory.list()] == ["Rows"]


def test_actions_are_decided_by_their_owner_and_audited(keepwell, open_assistant):
    calls = [call("send_message", to="ana@example.com", body=body) for body in ("At 3", "Other")]
    first, second = open_assistant(model=ScriptedModel([calls])).user("sam").send("Mail").pending
    assert (
        keepwell("actions", "list", "--json").json == []
        and keepwell("actions", "approve", first.id).code == 1
    )
    assert keepwell("actions", "approve", first.id, "--user", "sam", "--args", "[]").code == 2
    edit = json.dumps({"to": "ana@example.com", "body": "At 4"})
    assert second.id in keepwell("actions", "approve", first.id, "--user", "sam", "--args", edit).out
    assert (
        keepwell("actions", "reject", second.id, "--user", "sam", "--reason", "No need", "--json").json[
            "pending"
        ]
        == []
    )
    assert "already dry_run" in keepwell("actions", "approve", first.id, "--user", "sam").err
    assert [each["status"] for each in keepwell("actions", "list", "--all", "--json").json] == [
        "dry_run",
        "rejected",
    ]
    shown = keepwell("actions", "show", first.id, "--all").out
    assert all(part in shown for part in ("by sam", "At 4", "Edited from", "At 3"))
    assert "Did you mean 'pending'" in keepwell("actions", "list", "--status", "pendng").err
    spent = open_assistant().user("sam").usage()
    assert keepwell("usage", "--json").json["sam"]["model_calls"] == spent.model_calls > 1


def test_resolve_records_what_happened(keepwell, open_assistant):
    def pay() -> str:
        """Pay."""
        raise OutcomeUnknown("The bank never answered.")

    me = open_assistant(
        model=ScriptedModel([call("pay"), "Check"]), tools=[pay], dry_run=False, unattended={"pay": True}
    ).user("me")
    me.send("Pay")
    [action] = me.actions.list(status="unknown")
    assert keepwell("actions", "resolve", action.id).code == 2
    assert keepwell("actions", "resolve", action.id, "--did-not-happen", "--json").json["status"] == "failed"


def test_commands_that_need_no_model_do_not_import_langchain(open_assistant, home, tmp_path):
    me = open_assistant(model=ScriptedModel(["A kayak!"])).user("me")
    me.send("I own a kayak", thread="t")
    me.memory.save("Owns a kayak", key="boat")
    (tmp_path / "a.md").write_text("# Parking\n\nLevel two.")
    (tmp_path / "keepwell.toml").write_text(
        'embedder = "none"\ntools = ["absent:tool"]\n[memory]\nextract = true'
    )
    commands = [
        "memory list",
        "memory forget boat",
        "docs add a.md",
        "threads search x",
        "actions list",
        "export",
        "erase -y",
        "token list",
    ]
    script = f"""
import subprocess
import sys
from keepwell.cli import build_app
for line in {commands}:
    build_app()([*line.split(), "--home", {str(home)!r}], standalone_mode=False)
build_app()(["--help"], standalone_mode=False)
assert not [name for name in sys.modules if name.startswith(("langchain", "langgraph"))]
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert me.threads.list() == []
