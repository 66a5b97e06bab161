"""Forgetting on the page, in a real Chromium."""

from playwright.sync_api import expect

from keepwell.testing import call
from tests.support.browser import button, expect_accessible, say


def load(user, thread, *lines):
    user.threads.load([{"role": "user", "content": each} for each in lines], thread)


def texts(user, thread):
    return [each.text for each in user.threads.messages(thread)]


def test_the_preview_lists_all_by_thread_and_what_is_unticked_stays(serve, visit):
    server = serve([call("send_message", to="ana@example.com", body="Borrow my kayak?")], lab=True)
    sam = server.assistant.user("sam")
    load(sam, "a", "Weekend plans", *(f"The kayak has {number} dents." for number in range(12)))
    load(sam, "b", "Repairs", "My <b>kayak</b> leaks.")
    sam.send("Ask Ana", "c")
    sam.memory.save("Owns a kayak")
    sam.memory.save("Owns a kayak and a tent")
    page = visit(server.link())
    dialog = page.get_by_role("dialog")
    button(page.get_by_role("group", name="Owns a kayak", exact=True), "Forget").click()
    expect(dialog.get_by_role("group", name="In “Weekend plans”").get_by_role("checkbox")).to_have_count(12)
    expect(dialog.get_by_role("group", name="In “Ask Ana”")).to_contain_text(
        "Send message would be cancelled"
    )
    expect_accessible(page)
    dialog.get_by_label("My <b>kayak</b> leaks.").uncheck()
    dialog.get_by_label("Owns a kayak and a tent").check()
    button(dialog, "Forget").click()
    expect(page.get_by_role("dialog", name="Forgotten")).to_contain_text("Any backup or export")
    assert texts(sam, "a")[1:] == ["[forgotten]"] * 12 and texts(sam, "b")[1] == "My <b>kayak</b> leaks."
    button(dialog, "Done").click()
    expect(dialog.locator(".subject")).to_have_text("Owns a kayak and a tent")


def test_why_it_said_that_leads_to_a_deep_forget(serve, visit):
    server = serve(["Try the fjords."], lab=True, purge_limit_mb=0)
    server.assistant.user("sam").memory.save("Owns a kayak")
    page = visit(server.link())
    dialog = page.get_by_role("dialog")
    say(page, "Where to go?")
    button(page, "Why did it say that?").click()
    button(dialog, "Forget: Owns a kayak").click()
    dialog.get_by_label("Also all that it shaped").check()
    expect(dialog.get_by_label("Try the fjords.")).to_be_checked()
    button(dialog, "Forget").click()
    expect(dialog).to_contain_text("Still to be done")
    expect(page.locator(".turn .prose")).to_have_text("[forgotten]")


def test_a_topic_a_message_and_the_card_in_chat(serve, visit):
    server = serve([call("forget_memory", id_or_key="the divorce"), "Done."], lab=True)
    sam = server.assistant.user("sam")
    load(sam, "a", "The divorce is final.", "The divorce took a year.", "I sold my zither.", "Hello there.")
    page = visit(server.link())
    dialog, card = page.get_by_role("dialog"), page.locator(".action")
    say(page, "Forget what I said about the divorce")
    card.get_by_label("The divorce took a year.").uncheck()
    button(card, "Approve").click()
    expect(page.locator(".turn")).to_contain_text("Forgotten.")

    button(page, "Forget something…").click()
    dialog.get_by_label("What should be forgotten?").fill("my zither")
    button(dialog, "Preview").click()
    button(dialog, "Forget").click()
    button(dialog, "Done").click()

    page.goto(f"{server.url}/#thread=a")
    button(page.locator(".turn", has_text="Hello there."), "Forget this message").click()
    button(dialog, "Forget").click()
    button(dialog, "Done").click()
    assert texts(sam, "a") == ["[forgotten]", "The divorce took a year.", "[forgotten]", "[forgotten]"]
