"""The tick boxes of a plan, in a real Chromium."""

from playwright.sync_api import expect

from keepwell.testing import ScriptedModel, call
from tests.support.browser import browser, button  # noqa: F401 - a fixture
from tests.support.server import RunningServer


def test_what_a_kept_turn_holds_can_be_kept_until_the_turn_is_ticked_again(open_assistant, browser):  # noqa: F811
    script = [call("search_docs", query="kayak repairs"), "Try the fjords."]
    assistant = open_assistant(model=ScriptedModel(script))
    sam = assistant.user("sam")
    sam.memory.save("Owns a kayak")
    sam.send("Where to go?", "a")
    with RunningServer(assistant, True) as server, browser.new_page() as page:
        page.goto(server.link())
        dialog = page.get_by_role("dialog")
        turn, held = dialog.get_by_label("Try the fjords."), dialog.get_by_label("kayak repairs")

        def click(box):
            box.click()
            expect(dialog.locator(".plan[aria-busy]")).to_have_count(0)

        button(page.get_by_role("group", name="Owns a kayak", exact=True), "Forget").click()
        dialog.get_by_label("Also all that it shaped").check()
        click(turn)
        click(held)
        expect(held).not_to_be_checked()
        click(turn)
        expect(held).to_have_count(0)
        click(turn)
        click(held)
        button(dialog, "Forget").click()
        expect(page.get_by_role("dialog", name="Forgotten")).to_be_visible()
    asked, reply = sam.threads.messages("a")
    assert sam.memory.list() == []
    assert (asked.tool_calls[0].args, reply.text) == ({"query": "kayak repairs"}, "Try the fjords.")
