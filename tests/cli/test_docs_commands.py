from tests.support.documents import SAMPLES, write


def test_add_search_list_and_remove(keepwell):
    assert "keepwell docs add" in keepwell("docs", "list").out
    assert keepwell("docs", "add", SAMPLES).out == "Documents: 5 added.\n"
    assert keepwell("docs", "add", SAMPLES).out == "Documents: 5 unchanged.\n"
    found = keepwell("docs", "search", "carry over leave", "--limit", "1").out
    assert found.startswith("[1] Leave policy > Carrying leave over (leave-policy.md)\n    You")
    assert keepwell("docs", "search", "zebra").out == "No match.\n"
    assert keepwell("docs", "search", "VPN-417", "--json").json[0]["section"] == "VPN"
    assert keepwell("docs", "remove", SAMPLES / "it-help.md", "--json").json == {
        "removed": [str(SAMPLES / "it-help.md")]
    }
    assert [each["title"] for each in keepwell("docs", "list", "--json").json][:2] == [
        "Expenses",
        "Leave policy",
    ]
    assert keepwell("docs", "remove", "nowhere").code == 1


def test_a_failure_exits_1_and_the_other_paths_go_on(keepwell, tmp_path):
    write(tmp_path, {"bad.docx": "not a zip", "good.md": "Otters swim."})
    done = keepwell("docs", "add", "missing", "bad.docx", "good.md")
    assert (done.code, done.out) == (1, "Documents: 1 added, 2 failed.\n")
    assert "no such file" in done.err and "bad.docx: it is corrupt" in done.err
    done = keepwell("docs", "add", "bad.docx", "good.md", "--json")
    assert done.code == 1 and list(done.json["failed"]) == [str(tmp_path / "bad.docx")]


def test_groups_are_kept_and_said_until_lifted(keepwell, tmp_path):
    write(tmp_path, {"hr/pay.md": "Salary bands."})
    keepwell("docs", "add", "hr", "--group", "hr", "--group", "board")
    assert "1 limited to: board, hr" in keepwell("docs", "add", "hr").out
    assert keepwell("docs", "search", "salary", "--json").json == []
    assert keepwell("docs", "search", "salary", "--group", "board", "--json").json
    assert keepwell("docs", "add", "hr", "--group", "hr", "--public").code == 2
    keepwell("docs", "add", "hr", "--public")
    assert keepwell("docs", "search", "salary", "--json").json


def test_a_document_cannot_drive_the_terminal(keepwell, tmp_path):
    write(tmp_path, {"a\x1b[2J.txt": "Otters \x1b[31m\x9bswim."})
    keepwell("docs", "add", ".")
    shown = keepwell("docs", "search", "otters").out + keepwell("docs", "list").out
    assert "Otters" in shown and not {"\x1b", "\x9b"} & set(shown)
