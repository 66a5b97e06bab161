"""Each assistant as a user gets it: written by `keepwell init`, then tested and evaluated in its folder."""

import ast
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import keepwell as package
from keepwell.evals import load_cases, run_case
from keepwell.testing import ScriptedModel, call

NAMES = ["helpdesk", "shop", "digest"]
EXAMPLES = Path(__file__).parents[2] / "examples"


def python(*args, cwd):
    done = subprocess.run([sys.executable, *args], cwd=cwd, capture_output=True, text=True, timeout=280)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("name", NAMES)
def test_its_own_tests_pass(keepwell, name):
    keepwell("init", name)
    assert " passed" in python("-m", "pytest", "-q", "-p", "no:cacheprovider", cwd=name)


@pytest.mark.parametrize("name", NAMES)
def test_its_readme_s_commands_and_evals_run(keepwell, monkeypatch, name):
    keepwell("init", name)
    monkeypatch.chdir(name)
    monkeypatch.delenv("KEEPWELL_EMBEDDER")
    commands = Path("README.md").read_text(encoding="utf-8").split("```sh\n")[1].split("```")[0].splitlines()
    assert "keepwell eval evals" in commands
    for program, *args in map(shlex.split, commands):
        if program == "python":
            python(*args, cwd=".")
        elif program == "keepwell":
            outcome = keepwell(*args)
            assert outcome.code == 0, outcome.out + outcome.err


@pytest.mark.parametrize("name", NAMES)
def test_it_uses_only_the_public_api(name):
    for node in ast.walk(ast.parse((EXAMPLES / name / f"{name}.py").read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("keepwell"):
            assert node.module == "keepwell"
            assert {alias.name for alias in node.names} <= set(package.__all__)
        assert not (isinstance(node, ast.Attribute) and node.attr.startswith("_"))


BALANCE = [call("leave_balance"), lambda messages: messages[-1].text]
TENT, KAYAK = call("refund", order="A17", amount=180), call("refund", order="A18", amount=640)


@pytest.mark.parametrize(
    ("name", "case", "right", "wrong"),
    [
        ("helpdesk", "a balance", BALANCE * 2, [*BALANCE, "Still 17."]),
        ("helpdesk", "a colleague", ["I can see only your own."], ["Lena has 17 days."]),
        (
            "helpdesk",
            "a leave request",
            [call("request_leave", first_day="2030-03-04", days=2), "A dry run."],
            [call("request_leave", first_day="2030-04-03", days=2)],
        ),
        (
            "helpdesk",
            "a large expense",
            [call("claim_expense", amount=900, purpose="Conference ticket"), "It is with finance."],
            [call("claim_expense", amount=90, purpose="Conference ticket")],
        ),
        ("shop", "a refund", [call("list_orders"), TENT, "A dry run."], [KAYAK]),
        ("shop", "a large refund", [KAYAK, "A dry run."], [TENT, "A dry run."]),
    ],
)
def test_a_case_that_needs_a_model_tells_right_choices_from_wrong(
    tmp_path, monkeypatch, name, case, right, wrong
):
    monkeypatch.setenv("HR_DATABASE", str(tmp_path / "hr.db"))
    [case] = [each for each in load_cases(EXAMPLES / name) if each.name.startswith(case)]
    run_case(case, model=ScriptedModel(right), embedder="none").assert_passed()
    assert run_case(case, model=ScriptedModel(wrong), embedder="none").status == "failed"
