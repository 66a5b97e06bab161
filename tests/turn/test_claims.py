import re
from pathlib import Path

import pytest
import yaml

from keepwell.language import claims
from keepwell.testing import ScriptedModel, call

LABELLED = Path(__file__).parents[2] / "benchmarks" / "claims.yaml"


@pytest.mark.parametrize(
    ("text", "notice"),
    [
        ("Thanks for telling me! **I've noted** that you cycle to work.", "Nothing was saved"),
        ("Of course. That memory has been deleted.", "Nothing was forgotten"),
        ("All done:\n\n- I have just emailed Ana.", "Nothing was sent"),
    ],
)
def test_a_claim_with_no_event_behind_it_gets_a_notice(open_assistant, text, notice):
    *events, reply = open_assistant(model=ScriptedModel([text])).user("sam").stream("Go")
    assert reply.text == text and [each[: len(notice)] for each in reply.notices] == [notice]
    assert [event.text for event in events if event.type == "notice"] == reply.notices


@pytest.mark.parametrize(("fact", "notices"), [("Cycles to work", 0), ("Password is Tr0mbone!42", 1)])
def test_a_refused_save_is_no_save(open_assistant, fact, notices):
    sam = open_assistant(model=ScriptedModel([call("save_memory", fact=fact), "I'll remember that."])).user(
        "sam"
    )
    assert len(sam.send("Go").notices) == notices


@pytest.mark.parametrize(("dry_run", "notices"), [(True, ["Nothing was sent in this turn."]), (False, [])])
def test_a_dry_run_is_no_send(open_assistant, dry_run, notices):
    def post() -> None:
        """Post."""

    model = ScriptedModel([call("post"), "Your message has been sent."])
    sam = open_assistant(model=model, tools=[post], dry_run=dry_run).user("sam")
    assert sam.approve(sam.send("Go").pending[0].id).notices == notices


@pytest.mark.parametrize(
    "text", ["Your order was sent on Monday.", "No email has been sent.", "Shall I save it?"]
)
def test_other_replies_get_none(open_assistant, text):
    assert open_assistant(model=ScriptedModel([text])).user("sam").send("Go").notices == []


def test_the_quick_test_for_a_sign_passes_over_no_claim(monkeypatch):
    labelled = yaml.safe_load(LABELLED.read_text(encoding="utf-8"))["development"]
    replies = [reply for kind in labelled.values() for reply in kind]
    found = list(map(claims.claims_in, replies))
    monkeypatch.setattr(claims, "_SIGN", re.compile(""))
    assert any(found) and found == list(map(claims.claims_in, replies))
