import subprocess
import sys
from datetime import timedelta, timezone

import pytest

from keepwell import limits
from keepwell.errors import InvalidInput, ToolError
from keepwell.testing import ScriptedModel, call
from keepwell.tools.builtin import code
from keepwell.tools.builtin.code import run_code_tool
from keepwell.tools.validation import validate_args


def run(source):
    return run_code_tool().invoke({"code": source})


@pytest.mark.parametrize(
    ("source", "result"),
    [
        ("17 * 23", "391"),
        ("print('é'); x = 'ü'; (x +\n '!')  # note", "é\nü!"),
        ("x = 0\r\nx\r\n", "0"),
        ("print(1)\nprint(2)", "1\n2"),
        ("1, 2", "(1, 2)"),
        ("from datetime import date\ndate(2024, 2, 28).replace(day=29)", "2024-02-29"),
        ("class Point:\n    def __repr__(self):\n        return 'a point'\nPoint()", "a point"),
        ("d = {'k': 1}\nprint(f'{d['k']}')", "1"),
    ],
)
def test_it_gives_what_was_printed_and_the_last_value(source, result):
    assert run(source) == result


@pytest.mark.parametrize("source", ["x = 1", "# nothing", "None"])
def test_a_silent_program_is_told_to_print(source):
    assert "Print what you need" in run(source)


def test_every_module_in_the_description_imports():
    assert code.MODULES in run_code_tool().description
    assert run(f"import {code.MODULES}\n'ok'") == "ok"


def test_an_error_names_its_line_and_keeps_what_was_printed():
    with pytest.raises(ToolError, match=r"(?s)ZeroDivisionError.*\(line 2\).*before that:\nhalfway"):
        run("print('halfway')\n1 / 0")


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("def (", "SyntaxError"),
        ("import numpy", "Use only these modules"),
        ("import socket", "Use only these modules"),
        ("import subprocess", "Use only these modules"),
        ("def f():\n    yield 1", "without that feature"),
        ("x = 1\ndel x", "without that feature"),
        ("import time\ntime.sleep(60)", "sleep for 1"),
        ("'a' * 10**9", "128 MB"),
        ("def f():\n    return f()\nf()", "RecursionError"),
    ],
)
def test_what_it_cannot_do_is_explained(source, words):
    with pytest.raises(ToolError, match=words):
        run(source)


@pytest.mark.parametrize(
    "source",
    [
        "while True: pass",
        "while True:\n    try:\n        while True: pass\n    except BaseException: pass",
        "while True: print('x' * 1000)",
        "a = [1]\nfor _ in range(60): a = [a, a]\na",
        "a = 'x' * 10**6\n[a] * 10**4",
        "(" * 40_000 + "1" + ")" * 40_000,
        "-" * 90_000 + "1",
    ],
    ids=["loop", "catching", "printing", "doubling", "repeating", "brackets", "signs"],
)
def test_a_runaway_program_is_stopped(source, monkeypatch):
    monkeypatch.setattr(code, "SECONDS", 0.3)
    try:
        result = run(source)
        assert "[Cut at" in result
    except ToolError as error:
        result = str(error)
    assert len(result) < limits.TOOL_RESULT


def test_long_output_is_cut_and_the_last_value_survives():
    result = run("print('x' * 10**6)\n'y' * 10**6")
    assert result.count("[Cut at") == 2
    assert "yyy" in result and len(result) < limits.TOOL_RESULT


def test_it_reaches_no_file_or_variable(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "hunter2")
    note = tmp_path / "note.txt"
    note.write_text("hunter2")
    for source in (
        f"open({str(note)!r}).read()",
        f"from pathlib import Path\nPath({str(note)!r}).write_text('changed')",
        f"import os\nos.listdir({str(tmp_path)!r})",
        "import os\nos.getenv('SHOP_KEY')",
    ):
        with pytest.raises(ToolError) as caught:
            run(source)
        assert "hunter2" not in str(caught.value)
    assert note.read_text() == "hunter2"


def test_nothing_is_kept_between_calls():
    tool = run_code_tool()
    tool.invoke({"code": "secret = 1"})
    with pytest.raises(ToolError, match="NameError"):
        tool.invoke({"code": "secret"})


def test_an_overlong_program_is_refused():
    with pytest.raises(InvalidInput, match="code: "):
        validate_args(run_code_tool(), {"code": "1" * (limits.MESSAGE + 1)})


def test_no_process_is_left_and_exit_does_not_wait_for_a_running_program():
    program = """
import os, threading, time
from keepwell.testing import ScriptedModel, call
from keepwell.tools.builtin import code

def has_child():
    try:
        return os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None
    except ChildProcessError:
        return False

tool = code.run_code_tool()
print(tool.invoke({"code": "1 + 1"}), has_child())
threading.Thread(target=tool.invoke, args=({"code": "while True: pass"},), daemon=True).start()
while not has_child():
    time.sleep(0.01)
"""
    # The worker shares the error pipe, so this returns only once the worker has gone too.
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout) == (0, "2 False\n")


@pytest.mark.parametrize("zone", ["Asia/Kolkata", timezone(timedelta(hours=5, minutes=30))], ids=str)
def test_its_clock_is_in_the_users_time_zone(open_assistant, zone):
    source = "from datetime import datetime\ndatetime.now().astimezone().isoformat()"
    model = ScriptedModel([call("run_code", code=source), "Noted."])
    reply = open_assistant(model=model).user("sam", timezone=zone).send("What time is it?")
    assert reply.tool_calls[0].result.endswith("+05:30")
