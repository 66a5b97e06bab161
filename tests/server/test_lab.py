"""The Memory Lab in a real Chromium."""

import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

import keepwell
from keepwell.errors import OutcomeUnknown
from keepwell.testing import call
from tests.support.server import Held

SAMPLES = Path(keepwell.__file__).parent / "samples"
QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
QUIET += ["--disable-component-update", "--disable-sync"]
MARKUP = '<img src="/x" onerror="document.title=1"><b>bold</b>'
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def visit(serve, browser):
    """Opens a page, and fails the test on a script error or a breach of the content security policy."""
    faults, pages = [], []

    def open_page(url, width=1440):
        page = browser.new_page(viewport={"width": width, "height": 860})
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        pages.append(page)
        page.goto(url)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def preset(page, name):
    page.get_by_role("button", name=name).click()
    expect(page.locator("#send")).to_be_visible()


def type_message(page, text):
    page.get_by_label("Message", exact=True).fill(text)
    page.keyboard.press("Enter")


def say(page, text):
    type_message(page, text)
    expect(page.locator("#send")).to_be_visible()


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
    expect(page.locator("#send")).to_be_visible()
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
    page.route("**/actions?status=*", lambda route: route.abort())  # Or a poll might notice first.
    sam = server.assistant.user("sam")
    sam.approve(sam.actions.list()[0].id)
    button(page, "Reject").click()
    expect(page.get_by_text("already done")).to_be_visible()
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
        page.get_by_label("Token").fill(token)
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
    expect(page.get_by_label("Token")).to_be_visible()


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
    expect(memory).to_contain_text("red kayak")
    button(memory, "History").click()
    expect(dialog.locator("li")).to_contain_text(["Owns a red kayak", "Owns a kayak"])
    button(dialog, "Close").click()

    button(memory, "Forget").click()
    expect(dialog.locator(".sentences")).to_contain_text("I own a kayak.")
    assert len(server.assistant.user("sam").memory.list()) == 1
    button(dialog, "Forget").click()
    expect(page.get_by_role("dialog", name="Forgotten")).to_contain_text("messages")
    assert "kayak" not in page.content()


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
    expect(page.locator("img[src$=x], .turn b, .turn i, .memory b, a[href^=javascript]")).to_have_count(0)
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
    expect(page.locator("#send")).to_be_visible()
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
