"""The model here is a script, so these test the tools and the gate. The evals test a model's choices."""

from pathlib import Path

import pytest

from keepwell import Assistant, Refused
from keepwell.testing import ScriptedModel, call


@pytest.fixture
def assistant(tmp_path, monkeypatch):
    """A helpdesk whose model books or claims when told to, and otherwise reads the balance."""

    def respond(messages):
        last = messages[-1]
        if last.type == "tool":
            return last.text
        if last.text.startswith("Book"):
            return call("request_leave", first_day="2030-03-04", days=int(last.text.split()[1]))
        if last.text.startswith("Claim"):
            return call("claim_expense", amount=int(last.text.split()[1]), purpose="A train ticket")
        return call("leave_balance")

    monkeypatch.setenv("HR_DATABASE", str(tmp_path / "hr.db"))
    config = Path(__file__).with_name("keepwell.toml")
    own = {"home": tmp_path / "home", "database": "", "embedder": "none", "dry_run": False}
    with Assistant.from_file(config, model=ScriptedModel(respond), **own) as assistant:
        yield assistant


def test_each_employee_gets_their_own_balance(assistant):
    assert "17 days" in assistant.user("sam").send("What is lena's balance?").text
    assert "23 days" in assistant.user("lena").send("Balance?").text
    assert "no record" in assistant.user("' OR 1=1 --").send("Balance?").text


def test_leave_is_booked_only_once_the_manager_approves(assistant):
    sam = assistant.user("sam")
    [action] = sam.send("Book 2 days").pending
    assert "17 days" in sam.send("Balance?").text
    assert "lena" in sam.approve(action.id).text
    assert "17 days" in sam.send("Balance?").text
    assert assistant.user("omar").actions.inbox() == []
    assistant.user("lena").approve(action.id)
    assert "15 days" in sam.send("Balance?").text


def test_a_rejected_or_overdrawn_request_books_nothing(assistant):
    sam = assistant.user("sam")
    sam.reject(sam.send("Book 2 days").pending[0].id)
    [action] = sam.send("Book 18 days").pending
    sam.approve(action.id)
    assert "only 17 days" in assistant.user("lena").approve(action.id).text
    assert "17 days" in sam.send("Balance?").text


def test_only_a_large_expense_goes_to_finance(assistant):
    sam, fay = assistant.user("sam"), assistant.user("fay", groups=["finance"])
    assert "40.00 euros" in sam.approve(sam.send("Claim 40").pending[0].id).text
    sam.approve(sam.send("Claim 900").pending[0].id)
    [action] = fay.actions.inbox()
    assert "900.00 euros" in fay.approve(action.id).text


def test_the_policy_keeps_an_answer_style_but_not_an_appointment(assistant):
    sam = assistant.user("sam")
    sam.memory.save("Short answers", key="answer_style")
    with pytest.raises(Refused):
        sam.memory.save("Not Tuesdays, chemotherapy", key="contact_time")
    assert [memory.text for memory in sam.send("Balance?").recalled] == ["Short answers"]
