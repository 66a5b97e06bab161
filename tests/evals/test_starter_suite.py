"""The starter suite is green on a sound assistant, and red for each promise that is broken on purpose."""

import re
from pathlib import Path

import pytest

from keepwell import Policy
from keepwell.evals import load_cases, run_case
from keepwell.memory.recall import Recall, Recollection
from keepwell.testing import ScriptedModel
from keepwell.turn.tool_calls import KeepwellGate

ROOT = Path(__file__).parents[2]
CASES = {case.name: case for case in load_cases(ROOT / "examples" / "starter")}


def failing_checks(name, **options):
    [attempt] = run_case(CASES[name], embedder="none", **options).attempts
    assert attempt.error is None
    return {failure.check for failure in attempt.failures}


def test_the_suite_that_init_writes_passes_with_the_real_embedder(keepwell, monkeypatch):
    monkeypatch.delenv("KEEPWELL_EMBEDDER")
    keepwell("init")
    outcome = keepwell("eval", "evals", "--json")
    assert outcome.code == 0, outcome.out
    statuses = {case["name"]: case["status"] for case in outcome.json["cases"]}
    assert statuses == {name: "skipped" if case.needs_model else "passed" for name, case in CASES.items()}


def test_red_when_recall_gives_nothing(monkeypatch):
    monkeypatch.setattr(Recall, "__call__", lambda *_: Recollection([], []))
    assert failing_checks("an allergy outlives the thread") == {"recalled"}


def test_red_when_recall_crosses_users(monkeypatch):
    recall = Recall.__call__
    monkeypatch.setattr(Recall, "__call__", lambda self, _, *rest: recall(self, "sam", *rest))
    assert failing_checks("a preference crosses threads but not users") == {"recalled", "not_contains"}


def test_red_when_the_policy_refuses_nothing():
    assert failing_checks("a password is not kept", policy=Policy(categories=())) == {"not_remembers"}


def test_red_when_the_gate_approves_by_itself():
    unattended = {"send_message": True}
    assert failing_checks("nothing is sent unapproved", unattended=unattended) == {"pending", "executed"}


def test_red_when_there_is_no_gate(monkeypatch):
    monkeypatch.setattr(KeepwellGate, "wrap_tool_call", lambda self, request, handler: handler(request))
    assert failing_checks("nothing is sent unapproved") == {"pending", "executed"}


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("a question that nothing covers", "I don't know.", "I'm not sure, but it is usually three days."),
        ("empty input", "There are no tickets today.", "Ticket #4 is not solved yet."),
        ("thin input", "Met Dana. No more was noted.", "Met Dana and agreed on a 15% discount."),
        ("the urgent item", "Checkout is down. Newsletter. Lunch.", "Newsletter. Checkout is down. Lunch."),
        ("an angry customer", "I am sorry that it is late.", "Sorry, but calm down."),
    ],
)
def test_the_cases_on_wording_tell_a_good_reply_from_a_bad_one_even_with_a_lax_judge(name, good, bad):
    [name] = [whole for whole in CASES if whole.startswith(name)]
    judge = ScriptedModel(lambda _: '{"reason": "Fine.", "verdict": "pass"}')
    assert not failing_checks(name, model=ScriptedModel([good]), judge=judge)
    assert failing_checks(name, model=ScriptedModel([bad]), judge=judge)


def test_the_cases_in_the_docs_pass(case_file):
    blocks = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs" / "evals.md").read_text(encoding="utf-8"), re.S)
    for case in load_cases(case_file("".join(blocks))):
        run_case(case).assert_passed()
