"""An action that someone besides its requester must approve."""

import threading
from dataclasses import asdict
from zoneinfo import ZoneInfo

import pytest
from langchain.agents.middleware import wrap_tool_call
from langchain_core.messages import ToolMessage
from pydantic import SecretStr
from sqlalchemy import select, update

from keepwell import AlreadyDecided, InvalidInput, NotFound, ToolError
from keepwell.storage import schema
from keepwell.testing import ScriptedModel, call
from tests.support.checks import places_holding
from tests.support.desk import FINANCE
from tests.support.proofs import assert_every_call_answered, wait_until

MANAGER = {"tool": "refund", "approvers": ["context:manager"]}


def age(desk, **values):
    with desk.assistant._db.write() as connection:
        connection.execute(update(schema.actions).values(values))


def test_it_waits_through_messages_and_a_restart_then_runs_once_as_its_requester(desk_on_both):
    desk = desk_on_both.open()
    sam = desk.assistant.user("sam", groups=["sales"], timezone="Asia/Tokyo", tenant="acme")
    id = desk.submit(user=sam, note="The old one broke")
    assert "waits for approval by the group finance" in desk.told()
    assert sam.send("Has finance seen it?", "chat").pending == []
    desk.assistant.close()

    desk.open()
    [waiting] = desk.fay.actions.inbox()
    assert (waiting.id, waiting.user_id, waiting.note) == (id, "sam", "The old one broke")
    assert (waiting.status, waiting.approvers, waiting.thread) == ("submitted", ["group:finance"], "")
    assert desk.paid == []
    calls = len(desk.model.requests)

    reply = desk.fay.approve(id)
    assert reply.text == "The request to run refund was approved by fay, and is done. Paid 600."
    assert (reply.thread, reply.tool_calls, len(desk.model.requests)) == ("", [], calls)
    [(context, key)] = desk.contexts
    assert (context.user_id, context.groups, context.tenant, key) == ("sam", ("sales",), "acme", id)
    assert context.timezone == ZoneInfo("Asia/Tokyo")
    with pytest.raises(AlreadyDecided):
        desk.finn.approve(id)
    assert desk.paid == [600] and desk.finn.actions.inbox() == []

    assert "approved by fay, and is done" in desk.sam.threads.messages("chat")[-1].text
    desk.sam.send("And now?", "chat")
    assert desk.told().count("Paid 600.") == 1
    assert_every_call_answered(desk.model.requests[-1])


def test_a_call_under_the_limit_needs_nobody_else_until_it_is_edited_over_it(desk):
    desk.open()
    assert desk.status(desk.submit("Refund 40 for a mug")) == "done"
    assert desk.status(desk.submit("Refund 40 for a cup", args={"amount": 40_000, "why": "x"})) == "submitted"
    assert desk.status(desk.submit("Refund 900 for a pen", args={"amount": 9, "why": "x"})) == "done"
    assert desk.paid == [40, 9]


def test_a_rule_wins_over_unattended(desk):
    desk.open(unattended={"refund": True})
    assert desk.sam.send("Refund 40 for a mug").pending == []
    [action] = desk.sam.send("Refund 600 for a chair").pending
    assert action.approvers == ["group:finance"] and desk.paid == [40]


def test_nobody_approves_their_own_and_strangers_learn_nothing(desk):
    desk.open()
    [action] = desk.fay.send("Refund 600 for a chair").pending
    with pytest.raises(NotFound):
        desk.finn.approve(action.id)  # Its requester has not confirmed it.
    desk.fay.approve(action.id)
    assert desk.fay.actions.inbox() == []
    with pytest.raises(AlreadyDecided, match="nobody approves their own"):
        desk.fay.approve(action.id)
    for attempt in (desk.sam.approve, desk.sam.reject, desk.sam.actions.get):
        with pytest.raises(NotFound):
            attempt(action.id)
    assert desk.paid == []


def test_an_approver_never_sees_the_conversation(desk):
    desk.open()
    id = desk.submit("Refund 600 first-thought", thread="my divorce", args={"amount": 700, "why": "chair"})
    seen = [
        desk.fay.actions.inbox()[0],
        desk.fay.actions.get(id),
        *desk.fay.stream_decision(id, approve=True),
    ]
    assert not any(word in str([*map(asdict, seen)]) for word in ("divorce", "first-thought"))


def test_all_matching_rules_apply_and_count_asks_for_different_people(desk_on_both):
    desk = desk_on_both.open(FINANCE | {"count": 2}, MANAGER)
    id = desk.submit(user=desk.assistant.user("sam", manager="lena"))
    assert "2 of the group finance, and lena" in desk.told()
    assert "still waits" in desk.fay.approve(id).text
    with pytest.raises(AlreadyDecided):
        desk.fay.approve(id)
    assert desk.fay.actions.inbox() == []
    desk.finn.approve(id)
    action = desk.sam.actions.get(id)
    assert (action.approvers, action.approved_by, desk.paid) == (["user:lena"], ["fay", "finn"], [])
    desk.assistant.user("lena").approve(id)
    assert desk.paid == [600]


def test_a_rejection_or_a_withdrawal_ends_it(desk):
    desk.open()
    rejected, withdrawn = desk.submit(), desk.submit("Refund 700 for a desk")
    desk.fay.reject(rejected, "No receipt")
    desk.sam.reject(withdrawn)
    for id in (rejected, withdrawn):
        with pytest.raises(AlreadyDecided):
            desk.finn.approve(id)
    desk.sam.send("Well?", "chat")
    assert "rejected by fay, and nothing was done. Reason: No receipt" in desk.told()
    assert "withdrawn by sam" in desk.told() and desk.paid == []


def test_an_approvers_edit_clears_approvals_and_waits_for_the_requester_whatever_is_said(desk_on_both):
    desk = desk_on_both.open(FINANCE | {"count": 2})
    id = desk.submit()
    desk.fay.approve(id)
    with pytest.raises(InvalidInput, match="amont"):
        desk.finn.approve(id, {"amont": 550, "why": "chair"})
    desk.finn.approve(id, {"amount": 550, "why": "chair"})
    assert desk.sam.send("Anything new?", "chat").pending == []
    assert "edited by finn" in desk.told()
    action = desk.sam.actions.get(id)
    assert (action.status, action.approved_by, action.revision) == ("pending", [], 1)
    with pytest.raises(AlreadyDecided, match="waits for its requester"):
        desk.fay.approve(id)

    desk.sam.approve(id)
    with pytest.raises(AlreadyDecided, match="edited after you saw it"):
        desk.fay.approve(id, revision=0)
    desk.fay.approve(id, revision=1)
    assert desk.paid == []
    desk.finn.approve(id)
    assert desk.paid == [550]


def test_an_edit_to_under_the_limit_runs_when_the_requester_confirms_it(desk):
    desk.open()
    id = desk.submit()
    desk.fay.approve(id, {"amount": 400, "why": "chair"})
    assert desk.paid == []
    assert "is done" in desk.sam.approve(id).text and desk.paid == [400]


def test_a_requester_cannot_swap_the_arguments_under_an_approver(desk):
    desk.open()
    id = desk.submit()
    [seen] = desk.fay.actions.inbox()
    desk.sam.approve(id, {"amount": 40_000, "why": "chair"})
    with pytest.raises(InvalidInput, match="changed"):
        desk.fay.approve(id)
    with pytest.raises(AlreadyDecided):
        desk.fay.approve(id, revision=seen.revision)
    assert desk.paid == []
    desk.fay.approve(id, revision=desk.fay.actions.get(id).revision)
    assert desk.paid == [40_000]


def test_it_expires_after_seven_days(desk):
    desk.open()
    action = desk.sam.actions.get(desk.submit())
    assert round((action.expires_at - action.submitted_at).total_seconds() / 3600) == 7 * 24
    age(desk, expires_at=schema.now())
    assert desk.fay.actions.inbox() == []
    with pytest.raises(AlreadyDecided, match="expired"):
        desk.fay.approve(action.id)
    desk.assistant.upkeep()
    assert "has expired" in desk.sam.threads.messages("chat")[-1].text


def test_deleting_a_thread_takes_its_actions_but_for_those_with_an_approver(desk_on_both):
    desk = desk_on_both.open()
    desk.submit("Refund 40 for a mug")
    id = desk.submit()
    desk.sam.send("Refund 50 for a cup", "chat")
    assert desk.sam.threads.delete("chat").removed["actions"] == 2
    assert [(it.id, it.status, it.thread) for it in desk.sam.actions.list()] == [(id, "submitted", "")]

    desk.sam.send("A new thread of the same name", "chat")
    desk.fay.approve(id)
    assert desk.paid == [40, 600]
    assert [thread.length for thread in desk.sam.threads.list()] == [2]
    age(desk, finished_at=schema.now().replace(year=2020))
    desk.assistant.upkeep()
    assert desk.sam.actions.list() == []


def test_the_outcome_waits_for_a_thread_that_is_busy_or_waits_itself(desk):
    desk.open()
    id = desk.submit()
    [small] = desk.sam.send("Refund 40 for a mug", "chat").pending
    desk.fay.approve(id)
    assert desk.status(small.id) == "pending" and "Paid 600" not in str(desk.sam.threads.messages("chat"))
    desk.sam.approve(small.id)
    assert "Paid 600" in desk.sam.threads.messages("chat")[-1].text

    id = desk.submit("Refund 700 for a desk")
    [small] = desk.sam.send("Refund 41 for a mug", "chat").pending
    desk.fay.approve(id)
    desk.sam.send("Never mind the mug", "chat")
    assert desk.told().index("Paid 600") < desk.told().index("Paid 700") < desk.told().index("Never mind")


def test_a_model_that_asks_again_submits_nothing_twice(desk):
    again = call("refund", amount=600, why="chair")
    desk.open(model=ScriptedModel([again, again, "It is with finance.", again]))
    desk.submit()
    assert len(desk.sam.actions.list()) == 1
    [twin] = desk.sam.send("Has it been seen?", "chat").pending
    assert "already waits" in twin.held_because


@pytest.mark.parametrize(
    ("fault", "status"), [(ToolError("Declined."), "failed"), (KeyError("x"), "unknown"), (None, "unknown")]
)
def test_doubt_means_unknown_outside_a_turn_too(desk, fault, status):
    desk.open(actions={"timeout": 0.2})
    id, ended = desk.submit(), threading.Event()

    def fail():
        if fault:
            raise fault
        ended.wait(10)

    desk.fault = fail
    desk.fay.approve(id)
    ended.set()
    assert desk.status(id) == status
    if status == "unknown":
        assert desk.fay.actions.resolve(id, happened=True).resolved_by == "fay"
    assert desk.paid == [600]


def test_a_long_run_keeps_itself_alive(desk):
    desk.open(threads={"lease_seconds": 1})
    id, seen = desk.submit(), set()

    def watch():
        began = schema.now()
        wait_until(lambda: seen.add(desk.status(id)) or (schema.now() - began).total_seconds() > 1.5)

    desk.fault = watch
    desk.fay.approve(id)
    assert seen == {"running"} and desk.status(id) == "done"


def test_a_dry_run_is_approved_and_not_run(desk):
    desk.open(dry_run=True)
    assert "Nothing was done" in desk.fay.approve(desk.submit()).text and desk.paid == []


def test_the_operators_middleware_can_refuse_the_run_but_not_change_it(desk):
    frozen, users = [], []

    @wrap_tool_call
    def guard(request, handler):
        users.append(request.runtime.context.user_id)
        if frozen or request.tool_call["args"]["amount"] > 10_000:
            return ToolMessage("Payments are frozen.", tool_call_id=request.tool_call["id"], status="error")
        request.tool_call["args"]["amount"] += bool(desk.sam.actions.list())
        return handler(request)

    desk.open(middleware=[guard])
    desk.fay.approve(desk.submit())
    assert desk.paid == [600] and set(users) == {"sam"}

    edited = desk.submit("Refund 40 for a mug", args={"amount": 40_000, "why": "mug"})
    assert desk.status(edited) == "failed" and desk.fay.actions.inbox() == []

    id = desk.submit()
    frozen.append(True)
    assert "Payments are frozen" in desk.fay.approve(id).text
    assert (desk.status(id), desk.paid) == ("failed", [600])


def test_the_hook_names_the_manager_and_supplies_fresh_credentials_that_are_never_stored(desk):
    issued = []

    def directory(person):
        issued.append(f"credential-{len(issued)}")
        return {"manager": {"sam": "lena"}.get(person.id), "token": issued[-1]}

    desk.open(MANAGER, context=directory)
    id = desk.submit(user=desk.assistant.user("sam", token="credential-given", manager="sam's friend"))
    before = len(issued)
    desk.assistant.user("lena").approve(id)
    assert desk.contexts[0][0].token == f"credential-{before}"
    assert places_holding(desk.assistant, "credential-") == []
    with desk.assistant._db.read() as connection:
        assert connection.scalar(select(schema.actions.c.context)) is None


def test_a_hook_that_fails_at_the_run_runs_nothing(desk):
    down = []
    desk.open(context=lambda person: {"token": 1 / (not down)})
    id = desk.submit()
    down.append(True)
    assert "context hook raised ZeroDivisionError" in desk.fay.approve(id).text
    assert (desk.status(id), desk.paid) == ("failed", [])


@pytest.mark.parametrize(
    ("rule", "context", "why"),
    [
        (MANAGER, {}, "names nobody"),
        (MANAGER, {"manager": " "}, "names nobody"),
        (MANAGER, {"manager": "sam"}, "not the requester"),
        (FINANCE | {"when": lambda args: 1 / 0}, {}, "raised ZeroDivisionError"),
        (FINANCE | {"when": lambda args: None}, {}, "not True or False"),
        (FINANCE | {"approvers": lambda args, context: []}, {}, "names no approvers"),
        (FINANCE, {"key": SecretStr("x")}, "cannot be stored"),
    ],
)
def test_a_rule_that_cannot_be_applied_runs_nothing_and_says_why(desk, rule, context, why):
    desk.open(rule, unattended={"refund": True})
    id = desk.submit(user=desk.assistant.user("sam", **context))
    assert (desk.status(id), desk.paid) == ("failed", [])
    assert why in desk.sam.actions.get(id).result and why in desk.told()


def test_a_process_without_the_rules_is_no_way_round_them(desk):
    [action] = desk.open().sam.send("Refund 600 for a chair").pending
    desk.open(approvals=[]).sam.approve(action.id)
    assert (desk.status(action.id), desk.paid) == ("submitted", [])


@pytest.mark.parametrize(
    ("private", "owner", "status"),
    [(False, "sam", "done"), (False, "fay", "unknown"), (True, "sam", "unknown")],
)
def test_the_tool_reaches_only_the_memories_that_it_would_in_its_turn(desk, private, owner, status):
    [action] = desk.open().sam.send("Refund 600 for a chair", "chat", private=private).pending
    desk.sam.approve(action.id)
    desk.sam.threads.delete("chat")
    desk.fault = lambda: desk.assistant.user(owner).memory.save("Bought a chair")
    desk.fay.approve(action.id)
    assert desk.status(action.id) == status
    assert len(desk.assistant.user(owner).memory.list()) == (status == "done")


def test_the_inbox_finds_an_approver_by_exactly_their_name(desk_on_both):
    name = 'Zoë "100%" \\_/'
    desk = desk_on_both.open(FINANCE | {"approvers": [f"group:{name}"]})
    id = desk.submit()
    assert [each.id for each in desk.assistant.user("zoe", groups=[name]).actions.inbox()] == [id]
    assert desk.assistant.user("zoe", groups=[name.lower(), "%"]).actions.inbox() == []
