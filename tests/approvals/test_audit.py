"""The record that stays, and what it must not hold."""

import threading

import pytest
from sqlalchemy import select, update

from keepwell import AlreadyDecided, NotFound
from keepwell.api.user import acted_for
from keepwell.approvals import privacy
from keepwell.approvals.audit import Actor
from keepwell.forgetting.scrubbing import Scrubber
from keepwell.storage import schema
from tests.support.checks import places_holding
from tests.support.desk import FINANCE
from tests.support.proofs import wait_until


def story(desk, **filters):
    return [(entry.event, entry.actor, entry.status) for entry in desk.assistant.admin.audit(**filters)]


def test_it_tells_who_did_what(desk_on_both):
    desk = desk_on_both.open()
    id = desk.submit(args={"amount": 700, "why": "chair"})
    desk.fay.approve(id, {"amount": 650, "why": "chair"})
    desk.sam.approve(id)
    desk.fault = lambda: 1 / 0
    desk.finn.approve(id)
    desk.sam.actions.resolve(id, happened=True)
    desk.sam.threads.delete("chat")
    assert story(desk, action=id) == [
        ("proposed", "sam", "pending"),
        ("edited", "sam", "pending"),
        ("submitted", "sam", "submitted"),
        ("edited", "fay", "pending"),
        ("submitted", "sam", "submitted"),
        ("approved", "finn", "approved"),
        ("started", None, "running"),
        ("finished", None, "unknown"),
        ("resolved", "sam", "done"),
    ]
    [entry] = desk.assistant.admin.audit(user="finn")
    assert (entry.subject, entry.tool, entry.details["args"]["amount"]) == ("sam", "refund", 650)


def test_erasure_leaves_the_entries_and_no_copy_of_the_id(desk_on_both):
    desk = desk_on_both.open()
    user = desk.assistant.user("quillon")
    desk.submit("Refund 40 for a theremin", user)
    desk.submit("Refund 600 for a theremin", user)
    user.export()
    assert "audit" not in user.erase().out_of_reach
    assert places_holding(desk.assistant, "quillon") == places_holding(desk.assistant, "theremin") == []
    events = [event for event, _, _ in story(desk, user="quillon")]
    assert events[:4] == ["proposed", "approved", "started", "finished"]
    assert events[-3:] == ["exported", "withdrawn", "erased"]


def test_an_export_of_memories_is_recorded_too(desk):
    sam = acted_for(desk.open().sam, Actor("hana"))
    sam.memory.export()
    sam.export()
    for user in ("hana", "sam"):
        recorded = [(it.event, it.target) for it in desk.assistant.admin.audit(user=user)]
        assert recorded == [("exported", "memories"), ("exported", None)]


def test_an_erasure_that_is_cut_short_is_recorded(desk, monkeypatch):
    desk.open().submit()
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("keepwell.forgetting.purging.purge", lambda *_: 1 / 0)
        desk.sam.erase()
    assert desk.assistant.admin.actions() == []
    assert story(desk, user="sam")[-1][0] == "erased"


def test_a_second_persons_decision_is_kept_for_its_retention_and_receipts_say_so(desk_on_both):
    desk = desk_on_both.open(actions={"audit_days": 30})
    user = desk.assistant.user("quillon")
    memory = user.memory.save("Plays the theremin")
    desk.fay.reject(desk.submit("Refund 600 for a theremin", user), "Too loud")
    assert user.export()["audit"][0]["details"]["reason"] == "Too loud"
    for receipt in (user.memory.forget(memory.id), user.threads.delete("chat"), user.erase()):
        assert "1 action that a second person decided, until" in receipt.out_of_reach["audit"]
    [entry] = desk.assistant.admin.audit(event="rejected")
    assert (entry.actor, entry.subject, entry.details["args"]["why"]) == ("fay", "quillon", "for a theremin")

    with desk.assistant._db.write() as connection:
        assert (connection.scalar(select(schema.audit_details.c.kept_until)) - entry.at).days in (29, 30)
        connection.execute(update(schema.audit_details).values(kept_until=schema.now()))
    desk.assistant.upkeep()
    assert desk.assistant.admin.audit(event="rejected")[0].details is None
    assert places_holding(desk.assistant, "quillon") == places_holding(desk.assistant, "theremin") == []


def test_an_erased_approver_leaves_other_peoples_actions_and_still_counts_once(desk):
    desk.open(FINANCE | {"approvers": ["user:quillon", "group:finance"], "count": 2})
    id, approver = desk.submit(), desk.assistant.user("quillon")
    approver.approve(id)
    approver.erase()
    assert "actions" not in places_holding(desk.assistant, "quillon")
    with pytest.raises(AlreadyDecided):
        approver.approve(id)
    desk.fay.approve(id)
    assert desk.paid == [600]


def test_erasure_waits_for_a_running_action(desk):
    id = desk.open().submit()
    eraser, waited = threading.Thread(target=desk.sam.erase), []
    desk.fault = lambda: (eraser.start(), eraser.join(0.5), waited.append(eraser.is_alive()))
    assert "is done" in desk.fay.approve(id).text
    eraser.join()
    assert waited == [True] and desk.assistant.admin.actions() == []


def test_a_result_does_not_bring_back_what_was_forgotten_while_the_action_ran(desk):
    def refund(amount: int, why: str) -> str:
        """Pay money back."""
        desk.assistant.user("sam").memory.forget(memory.id)
        return f"Paid for {why}."

    memory = desk.open(tools=[refund]).sam.memory.save("Lives in Zanzibarton")
    desk.fay.approve(desk.submit("Refund 600 moving to Zanzibarton"))
    assert desk.sam.actions.list()[0].status == "done"
    assert not {"actions", "messages"} & set(places_holding(desk.assistant, "Zanzibarton"))


def test_a_service_is_named_and_is_never_an_approver(desk):
    desk.open()
    id = desk.submit(user=acted_for(desk.assistant.user("sam"), Actor("sam", "chat-bridge")))
    assert desk.assistant.admin.audit(event="submitted")[0].service == "chat-bridge"
    fay = acted_for(desk.fay, Actor("fay", "chat-bridge"))
    assert fay.actions.inbox() == []
    with pytest.raises(NotFound):
        fay.approve(id)


@pytest.mark.parametrize(
    ("lacking", "restored"),
    [
        (["approved"], "expired"),
        (["approved", "running"], "unknown"),
        (["approved", "running", "done"], "done"),
    ],
)
def test_the_deletion_log_keeps_a_restored_action_from_running_again(desk, lacking, restored):
    id = desk.open().submit()
    db = desk.assistant._db
    with db.read() as connection:
        backup = connection.execute(select(schema.actions)).mappings().one()
    desk.fay.approve(id)
    with db.write() as connection:
        log = connection.scalars(select(schema.deletions.c.ids).order_by(schema.deletions.c.at)).all()
        assert log[1 : 1 + len(lacking)] == [{"action": id, "status": status} for status in lacking]
        connection.execute(update(schema.actions).values(**backup))
        for status in lacking:
            privacy.repeat(connection, id, status)
    with pytest.raises(AlreadyDecided):
        desk.finn.approve(id)
    assert (desk.status(id), desk.paid) == (restored, [600])


@pytest.mark.parametrize("threadless", [False, True])
def test_what_an_approver_does_in_the_middle_of_a_scrub_is_scrubbed_too(
    desk_on_both, monkeypatch, threadless
):
    def refund(amount: int, why: str) -> str:
        """Pay money back."""
        return f"Paid for {why}."

    desk = desk_on_both.open(tools=[refund])
    memory = desk.sam.memory.save("Lives in Zanzibarton")
    id = desk.submit("Refund 600 moving to Zanzibarton")
    # No report lengthens a thread that waits for a decision, so only the action shows the change.
    desk.sam.threads.delete("chat") if threadless else desk.sam.send("Refund 40 for a mug", "chat")
    work_out = Scrubber._edits

    def then_approve(*arguments):
        edits = work_out(*arguments)
        if edits and desk.status(id) == "submitted":
            desk.fay.approve(id)
        return edits

    monkeypatch.setattr(Scrubber, "_edits", then_approve)
    assert desk.sam.memory.forget(memory.id).removed["actions"] == 1
    assert desk.status(id) == "done"
    assert not {"actions", "messages"} & set(places_holding(desk.assistant, "Zanzibarton"))


def test_a_forget_waits_for_a_running_action_whose_result_alone_holds_the_fact(desk):
    def refund(amount: int, why: str) -> str:
        """Pay money back."""
        forgetter.start()
        wait_until(lambda: not desk.sam.memory.list())
        forgetter.join(1)
        return "Paid as number 7. The cheque went to Zanzibarton."

    memory = desk.open(tools=[refund]).sam.memory.save("Lives in Zanzibarton")
    forgetter = threading.Thread(target=desk.sam.memory.forget, args=[memory.id])
    id = desk.submit()
    desk.fay.approve(id)
    forgetter.join()
    assert desk.sam.actions.get(id).result.startswith("Paid as number 7.")
    assert not {"actions", "messages"} & set(places_holding(desk.assistant, "Zanzibarton"))
