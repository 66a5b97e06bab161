"""A requester and an approver, each in a browser."""

import pytest
from playwright.sync_api import expect

from keepwell import Person
from keepwell.storage import people
from tests.support.browser import button, expect_accessible, say
from tests.support.desk import Desk
from tests.support.server import RunningServer


@pytest.fixture
def desk(open_assistant):
    desk = Desk(open_assistant).open()
    with RunningServer(desk.assistant) as desk.server:
        yield desk


def open_inbox(page, waiting):
    page.get_by_label(f"Inbox: {waiting} waiting").click()
    return page.get_by_role("dialog")


def test_a_request_is_submitted_edited_confirmed_and_approved(desk, visit):
    people.save(desk.assistant._db, Person(id="sam", name="Sam Reis"))
    sam = visit(desk.server.url, token=desk.server.token("sam"))
    say(sam, "Refund 600 for a chair")
    expect(sam.get_by_text("It then waits for approval by the group finance")).to_be_visible()
    sam.get_by_label("Note for the approvers").fill("<b>It broke</b>")
    button(sam, "Submit").click()
    expect(sam.get_by_text("Refund: waiting for an approver")).to_be_visible()

    fay = visit(desk.server.url, width=390, token=desk.server.token("fay", groups=["finance"]))
    dialog = open_inbox(fay, "1 action")
    dialog.get_by_role("region", name="Waiting for me").get_by_text("From Sam Reis (sam)").dblclick()
    expect(dialog.get_by_text("<b>It broke</b>")).to_be_visible()
    expect_accessible(fay)
    button(dialog, "Edit").click()
    dialog.get_by_label("amount").fill("550")
    button(dialog, "Send the edit back").click()
    expect(dialog.get_by_text("its requester to confirm the edit")).to_be_visible()

    sam.reload()
    expect(sam.get_by_text("fay changed the arguments")).to_be_visible()
    button(sam, "Confirm").click()
    expect(button(sam, "Confirm")).to_have_count(0)

    [action] = desk.fay.actions.inbox()
    fay.goto(f"{desk.server.url}/#action={action.id}")
    expect(button(dialog, "Approve")).to_be_visible()
    assert desk.paid == []
    button(dialog, "Approve").dblclick()
    expect(dialog.get_by_text("Paid 550.")).to_be_visible()
    assert desk.paid == [550]

    sam.reload()
    expect(sam.get_by_text("was approved by fay, and is done")).to_be_visible()
    expect(open_inbox(sam, "0 actions").get_by_role("region", name="My requests")).to_contain_text("Done")
    expect_accessible(sam)


def test_a_stale_card_approves_nothing_and_a_request_is_withdrawn_after_its_thread_is_gone(desk, visit):
    id = desk.submit()
    fay = visit(f"{desk.server.url}/#action={id}", token=desk.server.token("fay", groups=["finance"]))
    expect(button(fay, "Approve")).to_be_visible()
    desk.sam.approve(id, {"amount": 40_000, "why": "chair"})
    button(fay, "Approve").click()
    expect(fay.get_by_text("was edited after you saw it")).to_be_visible()
    expect(fay.get_by_role("dialog")).to_contain_text("40000")

    desk.sam.threads.delete("chat")
    dialog = open_inbox(visit(desk.server.url, token=desk.server.token("sam")), "0 actions")
    dialog.get_by_role("region", name="My requests").get_by_role("button").click()
    button(dialog, "Withdraw").click()
    expect(dialog.get_by_text("Withdrawn")).to_be_visible()
    assert desk.paid == []
