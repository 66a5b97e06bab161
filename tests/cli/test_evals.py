import threading
from pathlib import Path
from xml.etree import ElementTree

import pytest

SUM = "- {name: a sum, steps: {say: 'What is 6 * 7?', expect: {contains: %s}}}\n"
NEEDS_MODEL = "- {name: a poem, needs_model: true, steps: {say: Rhyme, expect: {max_steps: 9}}}\n"


@pytest.fixture
def evaluate(keepwell):
    def evaluate(text, *args):
        Path("cases.yaml").write_text(text, encoding="utf-8")
        return keepwell("eval", "cases.yaml", *args)

    return evaluate


@pytest.mark.parametrize(
    ("text", "code", "told"),
    [
        (SUM % 42 + NEEDS_MODEL, 0, "1 passed, 1 skipped, on demo"),
        (SUM % 43, 1, 'cases.yaml:1: contains\n    expected: "43"\n    got:      "6 * 7 = 42"'),
        (SUM.replace("contains", "contain") % 42, 2, "cases.yaml:1: 'contain' is not a known key"),
        (SUM.replace("contains", "judge") % "Is right", 2, "No judge"),
        (NEEDS_MODEL, 2, "Nothing ran"),
        ("", 2, "There is no case"),
    ],
)
def test_exit_codes(evaluate, home, text, code, told):
    outcome = evaluate(text)
    assert outcome.code == code
    assert told in outcome.out + outcome.err
    assert not home.exists()


def test_cases_are_selected_by_name_and_repeated(evaluate):
    outcome = evaluate(SUM % 42 + NEEDS_MODEL, "-k", "SUM", "--repeat", 2, "--json")
    [case] = outcome.json["cases"]
    assert (case["pass_rate"], case["all_passed"], len(case["attempts"])) == (1, True, 2)
    assert "not a language model" in outcome.err
    assert "Did you mean 'a sum'?" in evaluate(SUM % 42, "-k", "a sun").err


def test_jobs_run_side_by_side(evaluate, monkeypatch):
    monkeypatch.setattr(threading, "meeting", threading.Barrier(2, timeout=120), raising=False)
    Path("app.py").write_text(
        "import threading\ndef meet(*_):\n    threading.meeting.wait()\n    return 'met'"
    )
    case = "- {name: %s, steps: {run: app.py:meet, expect: {contains: met}}}\n"
    outcome = evaluate(case % "one" + case % "two", "--jobs", 2, "--json")
    assert [(it["name"], it["status"]) for it in outcome.json["cases"]] == [
        ("one", "passed"),
        ("two", "passed"),
    ]


def test_reports_stay_well_formed_whatever_the_reply_holds(evaluate):
    reply = "]]></failure><a b='\"&\x00\x1b[2J\ud800\uffff\r\npassed  1/1  forged"
    Path("app.py").write_text(
        f"def reply(*_):\n    print('noise')\n    return {reply!a}\n"
        f"def crash(*_):\n    raise ValueError({reply!a})"
    )
    text = (
        '- {name: "<b>\\e\\n&", steps: {run: app.py:reply, expect: {contains: absent}}}\n'
        "- {name: crash, steps: {run: app.py:crash, expect: {contains: absent}}}\n"
    ) + NEEDS_MODEL

    table = evaluate(text, "--junit", "out/junit.xml")
    assert table.code == 1
    assert all(line.isprintable() for line in table.out.replace("\uffff", "").split("\n"))
    assert not any(line.startswith("passed") for line in table.out.splitlines())

    root = ElementTree.parse("out/junit.xml").getroot()
    assert [root.get(key) for key in ("tests", "failures", "errors", "skipped")] == ["3", "1", "1", "1"]
    assert [case[0].tag for case in root.iter("testcase")] == ["failure", "error", "skipped"]
    assert "]]></failure>" in root.find(".//failure").text

    report = evaluate(text, "--json").json
    assert report["cases"][0]["attempts"][0]["steps"][0]["reply"].startswith("]]></failure>")
    assert [case["all_passed"] for case in report["cases"]] == [False] * 3


def test_a_captured_thread_runs(keepwell, evaluate):
    keepwell("ask", "I prefer window seats.", "--thread", "t")
    captured = keepwell("eval", "capture", "t")
    assert "say: I prefer window seats." in captured.out
    assert evaluate(captured.out).code == 0
    assert keepwell("eval", "capture", "t", "--user", "lena").code == 1
