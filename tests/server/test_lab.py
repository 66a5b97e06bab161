"""The Memory Lab in a real Chromium."""

import json
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect
from pydantic import BaseModel

import keepwell
from keepwell.errors import OutcomeUnknown
from keepwell.testing import call
from tests.support.browser import button, expect_idle, say, type_message
from tests.support.checks import eventually
from tests.support.server import Held

SAMPLES = Path(keepwell.__file__).parent / "samples"
MARKUP = '<img src="/x" onerror="document.title=1"><b>bold</b>'


def preset(page, name):
    page.get_by_role("button", name=name).click()
    expect_idle(page)


def test_the_presets_tell_the_whole_story(serve, visit):
    server = serve(lab=True)
    server.assistant.docs.add(SAMPLES)
    page = visit(server.link())
    last = page.locator(".turn").last
    expect(page.locator("#model")).to_contain_text("demo")
    expect(page.locator("#model-notice")).to_contain_text("not a language model")

    preset(page, "State a preference")
    expect(page.locator(".memory.saved")).to_contain_text("window seats")
    expect(page.locator("#window")).to_contain_text("I prefer window seats.")
    preset(page, "Ask the refund policy")
    expect(page.locator("#rack .lit")).to_contain_text("search_docs")
    last.get_by_role("group", name="Sources").get_by_role("button").first.click()
    expect(page.get_by_role("dialog", name="Refund policy")).to_contain_text("refund-policy.md")
    page.keyboard.press("Escape")
    preset(page, "Do a sum")
    expect(last.locator(".prose")).to_contain_text("399.5")
    expect(last.locator(".call.read .status")).to_have_text(re.compile(r"[\d.]+ m?s"))

    button(page, "New thread").click()
    expect(page.locator("#window")).to_contain_text("Empty")
    preset(page, "Ask for my preferences")
    expect(page.locator(".memory.recalled")).to_contain_text("window seats")
    expect(last.locator(".prose")).to_contain_text("window seats")

    preset(page, "Email the policy")
    card = page.locator(".action")
    expect(card).to_contain_text("ana@example.com")
    expect(card.get_by_text("Dry run", exact=True)).to_be_visible()
    expect(page.locator("#window .line").last).to_contain_text("tool call")
    button(card, "Approve").click()
    expect(last.locator(".call.write .status")).to_have_text("dry run")
    expect(page.locator("#thread-list li")).to_have_count(2)

    page.get_by_label("Account: sam").click()
    button(page, "lena").click()
    expect(page.locator("#user-name")).to_have_text("lena")
    expect(page.locator("#memories")).to_contain_text("Nothing yet")
    expect(page.locator("#thread-list .open")).to_have_count(0)


def test_actions_survive_a_reload_and_are_edited_approved_and_rejected(serve, visit, booking, booked):
    script = [[call("book_room", room="attic"), call("book_room", room="porch")], "Settled."]
    server = serve(script, lab=True, **booking)
    page = visit(server.link())
    say(page, "Book two rooms")
    button(page, "New thread").click()
    page.reload()
    page.get_by_label("Inbox: 2 actions waiting").click()
    page.get_by_role("dialog").get_by_text("attic").click()

    porch = page.locator(".action", has_text="porch")
    porch.get_by_label("Reason for rejecting").fill("Too cold")
    button(porch, "Reject").click()
    card = page.locator(".action")
    expect(card).to_have_count(1)
    expect_idle(page)
    button(card, "Edit").click()
    card.get_by_label("room").fill("cellar")
    card.get_by_label("nights").fill('"many"')
    button(card, "Approve").click()
    expect(card.get_by_role("alert")).to_contain_text("nights")
    assert booked == []
    card.get_by_label("nights").fill("2")
    button(card, "Approve").click()
    expect(page.locator(".prose")).to_have_text("Settled.")
    assert booked == [("cellar", 2)]
    assert "Too cold" in str(server.model.requests[-1])
    for _ in range(2):
        expect(page.locator(".call", has_text="porch").locator(".status")).to_have_text("rejected")
        expect(page.locator(".call", has_text="cellar")).to_have_count(1)
        expect(page.get_by_label("Inbox: 0 actions waiting")).to_be_visible()
        page.reload()


def test_a_card_that_was_decided_elsewhere_gives_way_to_the_outcome(serve, visit, booking, booked):
    server = serve([call("book_room", room="attic"), "Booked."], lab=True, **booking)
    page = visit(server.link())
    say(page, "Book a room")
    page.route("**/page/threads/*", lambda route: route.abort())  # Or a poll might notice first.
    sam = server.assistant.user("sam")
    sam.approve(sam.actions.list()[0].id)
    button(page, "Reject").click()
    expect(page.get_by_text("already done")).to_be_visible()
    page.unroute("**/page/threads/*")
    expect(page.locator(".prose")).to_have_text("Booked.")
    expect(page.locator(".action")).to_have_count(0)
    assert booked == [("attic", 1)]


def test_under_serve_a_link_to_an_action_leads_through_sign_in_to_its_card(serve, visit):
    def ring_bell(times: int) -> str:
        """Ring the front door's bell. Use it only when asked."""
        raise OutcomeUnknown("The line went dead.")

    server = serve([call("ring_bell", times=2), "I cannot tell."], tools=[ring_bell], dry_run=False)
    sam = server.assistant.user("sam")
    [action] = sam.send("Ring twice").pending
    page = visit(f"{server.url}/#action={action.id}")
    for token in ("kw_wrong", server.token()):
        page.get_by_label("Token", exact=True).fill(token)
        button(page, "Sign in").click()
        if token == "kw_wrong":
            expect(page.locator("#sign-in-error")).to_contain_text("unknown")
    button(page, "Approve").click()
    button(page, "It happened").click()
    expect(page.locator(".action")).to_have_count(0)
    assert sam.actions.get(action.id).status == "done"
    page.get_by_label("Account: sam").click()
    expect(page.get_by_text("Switch user")).to_have_count(0)
    button(page, "Sign out").click()
    expect(page.get_by_label("Token", exact=True)).to_be_visible()


def test_a_memory_is_pinned_edited_and_forgotten(serve, visit):
    server = serve([call("save_memory", fact="Owns a kayak"), "Noted."], lab=True)
    page = visit(server.link())
    say(page, "I own a kayak.")
    memory, dialog = page.locator(".memory"), page.get_by_role("dialog")
    button(memory, "Pin").click()
    expect(memory).to_contain_text("Pinned")
    button(memory, "Edit").click()
    dialog.get_by_label("Fact").fill("Owns a red kayak")
    button(dialog, "Save").click()
    expect(memory).to_have_text([re.compile("red kayak")])
    button(memory, "History").click()
    expect(dialog.locator("li")).to_contain_text(["Owns a red kayak", "Owns a kayak"])
    button(dialog, "Close").click()

    button(memory, "Forget").click()
    expect(dialog.locator(".sentences").last).to_contain_text("I own a kayak.")
    assert len(server.assistant.user("sam").memory.list()) == 1
    button(dialog, "Forget").click()
    expect(page.get_by_role("dialog", name="Forgotten")).to_contain_text("messages")
    eventually(lambda: "kayak" not in page.content())


def test_markup_stays_text_and_markdown_loads_nothing(serve, visit):
    server = serve(lambda messages: reply, lab=True)
    reply = (
        f"# Plan\n{MARKUP}\n\n"
        f"![chart]({server.url}/x) [run](javascript:void) **firm** `a<b` snake_case_name\n\n"
        "1. one\n   - inner\n2. two\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\n```\n<i>code</i>\n```"
    )
    server.assistant.user(MARKUP).memory.save(MARKUP)
    page = visit(server.link(MARKUP))
    say(page, MARKUP)
    for place in (".fact", ".said", ".prose", "#window", "#user-name"):
        expect(page.locator(place)).to_contain_text(MARKUP)
    expect(
        page.locator("img[src$=x], .prose b, .said b, .prose i, .memory b, a[href^=javascript]")
    ).to_have_count(0)
    for selector, text in [
        ("h3", "Plan"),
        ("a", "Image: chart"),
        ("strong", "firm"),
        ("code", "a<b"),
        ("ol ul", "inner"),
        ("td:last-child", "2"),
        ("pre", "<i>code</i>"),
    ]:
        expect(page.locator(f".prose {selector}")).to_have_text(text)
    expect(page.locator(".prose")).to_contain_text("snake_case_name")


def test_a_citation_opens_its_passage(serve, visit):
    searches = [call("search_docs", query=query) for query in ("refund gift cards", "parental leave weeks")]

    def cite(messages):
        return f"See {messages[-1].text.split()[0]}, not [99]."

    server = serve([*searches, cite], lab=True)
    server.assistant.docs.add(SAMPLES)
    page = visit(server.link())
    say(page, "Look both up")
    page.locator(".cite").click()
    expect(page.get_by_role("dialog", name="Leave policy")).to_contain_text("16 weeks")


def test_errors_recoveries_stop_and_a_reload_in_mid_turn(serve, visit):
    stopped, slow = Held(), Held("Worth the wait.")
    script = [
        RuntimeError("The provider fell over."),
        call("run_code", code="1/0"),
        call("run_code", code="1/2"),
    ]
    server = serve([*script, "A half.", stopped, slow], lab=True)
    page = visit(server.link())
    say(page, "Divide")
    button(page, "Retry").click()
    expect(page.locator(".call.failed")).to_contain_text("ZeroDivisionError")
    expect(page.locator(".call.done")).to_contain_text("recovered")
    expect_idle(page)
    assert server.assistant.user("sam").threads.list()[0].length == 2

    type_message(page, "Think")
    expect(page.locator(".working")).to_be_visible()
    assert stopped.reached.wait(60)
    button(page, "Stop").click()
    expect(page.locator(".turn").last).to_contain_text("Stopped.")
    stopped.release.set()
    type_message(page, "Slowly")
    assert slow.reached.wait(60)
    page.reload()
    expect(button(page, "Stop")).to_be_visible()
    slow.release.set()
    expect(page.locator(".turn").last).to_contain_text("Worth the wait.")


def test_a_phone_shows_the_summary_in_a_view_of_its_own(serve, visit):
    def reply(messages):
        return "They counted." if messages[0].text.startswith("Summarise") else "Go on. " + "x" * 200

    server = serve(reply, lab=True, threads={"summarize_after": 4, "keep": 2})
    page = visit(server.link(), width=360)
    for number in range(4):
        say(page, f"Number {number}")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.locator("#scroller").evaluate("node => node.scrollWidth === node.clientWidth")
    button(page, "Memory").click()
    expect(page.locator("#window .summary")).to_contain_text("They counted.")
    expect(page.locator("#chat")).to_be_hidden()


@pytest.mark.parametrize("clicks", [["Erase everything…", "Erase"], ["Export"], ["Sign out"]])
def test_a_tab_that_shows_one_user_never_acts_for_the_next(serve, visit, clicks):
    server = serve(lab=True)
    first = "Zoë 100%/李"
    for user in (first, "lena"):
        server.assistant.user(user).memory.save("Owns a kayak")
    page = visit(server.link(first))
    downloads = []
    page.on("download", lambda download: downloads.append(download))
    expect(page.locator(".memory")).to_have_count(1)
    # Or a poll might notice first.
    page.route(re.compile("/v1/(?!me$|me/|session)"), lambda route: route.abort())
    page.get_by_label(f"Account: {first}").click()
    other = visit(server.url, beside=page)
    other.get_by_label(f"Account: {first}").click()
    button(other, "lena").click()
    expect(other.locator("#user-name")).to_have_text("lena")

    for name in clicks:
        button(page, name).click()
    expect(page.locator("#user-name")).to_have_text("lena")
    assert [len(server.assistant.user(user).memory.list()) for user in (first, "lena")] == [1, 1]
    page.get_by_label("Account: lena").click()
    with page.expect_download() as exported:
        button(page, "Export").click()
    assert "kayak" in str(json.loads(exported.value.path().read_text())["memories"])
    assert len(downloads) == 1


ROOMS = ("attic", "porch", "cellar")


@pytest.mark.parametrize("second_click", [1, 2], ids=["two taps", "double click"])
def test_a_second_click_on_approve_does_not_reach_the_next_card(serve, visit, booking, booked, second_click):
    server = serve([[call("book_room", room=room) for room in ROOMS], "Settled."], lab=True, **booking)
    page = visit(server.link())
    say(page, "Book three rooms")
    approve = button(page, "Approve").first
    # The page's timers stand still, so that a slow machine cannot outlast the pause.
    page.clock.install()
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 5)
    approve.click()
    expect(page.locator(".action")).to_have_count(2)
    expect(page.locator("#message")).to_be_focused()
    if second_click == 2:
        page.clock.resume()
        expect(approve).to_be_enabled()
    box = approve.bounding_box()
    page.mouse.move(box["x"] + 10, box["y"] + 10)
    page.mouse.down(click_count=second_click)
    page.mouse.up(click_count=second_click)
    page.clock.resume()

    button(page.locator(".action", has_text="cellar"), "Reject").click()
    expect(page.locator(".call", has_text="cellar").locator(".status")).to_have_text("rejected")
    assert booked == [("attic", 1)]


@pytest.mark.parametrize("width", [1440, 360])
def test_the_inbox_and_a_link_lead_to_the_top_of_that_card(serve, visit, booking, width):
    server = serve([[call("book_room", room=room) for room in ROOMS]], lab=True, **booking)
    pending = server.assistant.user("sam").send("Book three rooms").pending
    page = visit(server.link(), width=width)

    def expect_at_top(room):
        card = page.locator(".action[aria-current=true]")
        expect(card).to_contain_text(room)
        expect(page.locator(".said")).to_have_count(1)
        expect(card).to_be_focused()
        assert 0 <= card.bounding_box()["y"] - page.locator("#scroller").bounding_box()["y"] < 20

    for room in ROOMS:
        page.get_by_label("Inbox: 3 actions waiting").click()
        page.get_by_role("dialog").get_by_text(room).click()
        expect_at_top(room)
    page.goto("about:blank")
    for action in pending[1:]:
        page.goto(f"{server.url}/#action={action.id}")
        expect_at_top(action.args["room"])


class Line(BaseModel):
    item: int
    note: str


@pytest.mark.parametrize("reload", [False, True], ids=["streamed", "fetched"])
def test_long_integers_are_shown_edited_and_run_exactly(serve, visit, reload):
    long, ran = 1234567890123456789, []

    def order(account: int, lines: list[Line], memo: str) -> str:
        """Place an order for the user. Use it only when they ask for one."""
        ran.append((account, [line.item for line in lines], memo))
        return "Ordered."

    proposed = call("order", account=long, lines=[{"item": -long, "note": 'Two\n"lines"'}], memo="old")
    server = serve([proposed, "Done."], lab=True, tools=[order], dry_run=False)
    page = visit(server.link())
    say(page, "Order it")
    if reload:
        page.reload()
    card = page.locator(".action")
    expect(page.locator(".call .gist")).to_contain_text(str(long))
    expect(card.locator("dd").first).to_have_text(str(long))
    expect(card.locator("li dt")).to_have_text(["item", "note"])
    expect(card.locator("li dd")).to_have_text([str(-long), 'Two "lines"'])
    button(card, "Edit").click()
    expect(card.get_by_label("account")).to_have_value(str(long))
    card.get_by_label("memo").fill("new")
    lines = card.get_by_role("textbox", name="lines")
    lines.fill(lines.input_value().replace("[", f'[{{"item": {long + 2}, "note": ""}},'))
    button(card, "Approve").click()
    expect(page.locator(".prose")).to_have_text("Done.")
    assert ran == [(long, [long + 2, -long], "new")]
    expect(page.locator(".call .gist")).to_contain_text(str(long + 2))


def test_a_private_thread_stays_private_through_reloads_and_a_lost_network(serve, visit):
    server = serve(lambda messages: "Go on.", lab=True)
    page = visit(server.link())
    notice, sam = page.locator("#private-notice"), server.assistant.user("sam")

    def say_privately(text):
        expect(notice).to_be_visible()
        say(page, text)
        expect(notice).to_be_visible()

    button(page, "New private thread").click()
    page.reload()
    expect(notice).to_be_visible()
    page.context.set_offline(True)
    say_privately("One")
    page.context.set_offline(False)
    button(page, "Retry").click()
    expect(page.locator(".prose")).to_have_text("Go on.")
    for lost in ("**/v1/me", "**/v1/page/threads/*", "**/v1/page/memories?*"):
        page.route(lost, lambda route: route.abort())
        with page.expect_event("requestfailed"):
            page.reload()
        page.unroute(lost)
        page.evaluate("dispatchEvent(new Event('online'))")
        expect(page.locator(".said").first).to_have_text("One")
        say_privately("More")
    [thread] = sam.threads.list()
    assert (thread.private, thread.length) == (True, 8)

    sam.threads.delete(thread.id)
    page.reload()
    say_privately("Again")
    assert [thread.private for thread in sam.threads.list()] == [True]
    button(page, "New thread").click()
    expect(notice).to_be_hidden()
