"""The chat page under `serve`, in a real Chromium."""

import subprocess
import sys
import threading
from urllib.parse import urlsplit

import pytest
from langchain_core.messages import AIMessage
from playwright.sync_api import expect

from keepwell.errors import OutcomeUnknown
from keepwell.testing import ScriptedModel, call
from tests.support.browser import button, expect_accessible, expect_idle, say, type_message
from tests.support.mail import MailServer
from tests.support.server import PATIENCE, Held, RunningServer

NINE = "".join(f"Paragraph **{number}** of the plan.\n\n" for number in range(9))


@pytest.fixture
def chat(serve, visit):
    def start(script=None, width=1440, **options):
        server = serve(script, **options)
        return server, visit(server.url, width, token=server.token())

    return start


@pytest.fixture
def pausing(open_assistant, visit):
    """A page whose model stops streaming at the word PAUSE, until the event is set."""
    go_on = threading.Event()

    class Pausing(ScriptedModel):
        def _stream(self, *args, **options):
            for chunk in super()._stream(*args, **options):
                assert "PAUSE" not in chunk.text or go_on.wait(PATIENCE)
                yield chunk

    servers = []

    def start(script):
        servers.append(server := RunningServer(open_assistant(model=Pausing(script))))
        return server.assistant.user("sam"), visit(server.url, token=server.token()), go_on

    yield start
    go_on.set()
    servers[0].close()


def expect_same_after_a_reload(page):
    shown = page.locator("#thread").inner_text()
    page.reload()
    expect(page.locator("#thread")).to_have_text(shown, use_inner_text=True)


def test_an_employee_asks_reads_the_source_copies_and_rates(serve, visit):
    reply = "Up to **16 weeks** [1].\n\n| Who | Weeks |\n|---|--:|\n| All | 16 |\n\n```\nask hr\n```"
    settings = {"title": "Ask HR", "starters": ["How long is parental leave?"]}
    server = serve([call("search_docs", query="parental leave"), reply], server=settings)
    url = "https://wiki.example.com/leave"
    server.assistant.docs.upload("leave.md", b"# Leave\n\nParental leave is *16 weeks*.", url=url)
    page = visit(server.url, token=server.token(), permissions=["clipboard-read", "clipboard-write"])
    dialog, sam = page.get_by_role("dialog"), server.assistant.user("sam")
    expect(page).to_have_title("Ask HR")
    button(page, "How long is parental leave?").click()
    button(page, "Copy").click()
    expect(page.locator("#toast")).to_have_text("Copied.")
    assert page.evaluate("navigator.clipboard.readText()") == reply
    expect(page.locator(".call:visible, #window:visible, #memories:visible")).to_have_count(0)
    expect(page.locator("#announcer")).to_contain_text("Up to 16 weeks")
    page.locator(".cite").click()
    expect(dialog.locator(".passage")).to_have_text("Parental leave is 16 weeks.")
    expect(dialog.get_by_role("link", name="Open the document")).to_have_attribute("href", url)
    page.keyboard.press("Escape")

    button(page, "Bad reply").click()
    expect(dialog).to_contain_text("shares your message")
    dialog.get_by_label("Comment").fill("It is 20 now")
    expect_accessible(page)
    button(dialog, "Share").click()
    expect(button(page, "Bad reply")).to_have_attribute("aria-pressed", "true")
    [thread] = sam.threads.list()
    assert [each.comment for each in sam.threads.feedback(thread.id)] == ["It is 20 now"]
    button(page, "Bad reply").click()
    expect(button(page, "Bad reply")).to_have_attribute("aria-pressed", "false")
    assert sam.threads.feedback(thread.id) == []

    sam.memory.save("Has twins")
    button(page, "Inspect").click()
    button(page, "What it knows about me").click()
    expect(page.locator(".call:visible, #window:visible, .memory:visible")).to_have_count(3)
    expect_accessible(page)


def test_a_stream_keeps_what_is_drawn_and_a_stopped_reply_survives_a_reload(pausing):
    first = AIMessage("Let me work it out.", tool_calls=[call("run_code", code="2 + 2")])
    sam, page, _ = pausing([first, f"{NINE}PAUSE more", "Whole."])
    sam.memory.save("Prefers long plans", pinned=True)
    button(page, "Inspect").click()
    page.get_by_label("Message", exact=True).fill("Plan it")
    page.locator("#send").dblclick()
    expect(page.locator(".prose p")).to_have_count(10)
    page.locator(".call summary").click()
    expect(page.locator(".call .result")).to_be_visible()
    paragraph = page.locator(".prose p").nth(1).element_handle()
    button(page, "Stop").click()
    expect(page.locator(".turn")).to_contain_text("Stopped.")
    expect_idle(page)
    assert paragraph.evaluate("node => node.isConnected")
    page.locator(".call summary").click()
    expect_same_after_a_reload(page)
    page.set_viewport_size({"width": 1440, "height": 400})
    expect(button(page, "Retry")).to_be_in_viewport()
    page.locator(".said").scroll_into_view_if_needed()
    button(page, "Go to the latest message").click()
    expect(button(page, "Retry")).to_be_in_viewport()
    expect(page.locator(".recall")).to_contain_text("Prefers long plans")

    button(page, "Retry").click()
    expect(button(page, "Copy")).to_be_visible()
    [thread] = sam.threads.list()
    assert [each.text for each in sam.threads.messages(thread.id)] == ["Plan it", "Whole."]


def test_a_lost_network_loses_neither_a_reply_nor_a_message(pausing):
    _, page, go_on = pausing(["It begins. PAUSE It ends.", "Second.", "First.", "Once."])
    # Chromium's offline mode leaves an open stream alone.
    page.evaluate(
        """() => {
            const real = fetch;
            window.fetch = (url, options) => {
                const cut = new AbortController();
                addEventListener("offline", () => cut.abort());
                return real(url, { ...options, signal: cut.signal });
            };
        }"""
    )
    type_message(page, "Tell me")
    expect(page.locator(".prose")).to_have_text("It begins.")
    page.context.set_offline(True)
    expect(page.locator("#offline")).to_be_visible()
    go_on.set()
    page.context.set_offline(False)
    expect(page.locator(".prose")).to_contain_text("It ends.")
    expect_idle(page)

    page.route("**/messages", lambda route: route.abort(), times=1)
    say(page, "One")
    say(page, "Two")
    page.reload()
    button(page.locator(".turn", has_text="One"), "Retry").click()
    expect(page.locator(".prose").last).to_have_text("First.")
    expect_idle(page)
    # The message arrives, and its answer is lost.
    page.route("**/messages", lambda route: (route.fetch(), route.abort()), times=1)
    say(page, "Three")
    expect(page.locator(".prose").last).to_have_text("Once.")
    expect(page.locator(".said")).to_have_text(["Tell me", "Two", "One", "Three"])
    expect(page.locator(".failure")).to_have_count(0)
    # A proxy answers for a server that is down.
    page.route("**/v1/**", lambda route: route.fulfill(status=502, body="<h1>Bad Gateway</h1>"))
    say(page, "Four")
    expect(page.locator(".failure")).to_contain_text("cannot be reached")


def test_a_connection_that_dies_in_silence_is_given_up(chat):
    _, page = chat(["It ends."])
    page.clock.install()
    # The first frame arrives, and then neither another nor the end.
    page.evaluate(
        """() => {
            const real = fetch;
            window.fetch = async (url, options) => {
                const response = await real(url, options);
                if (!url.endsWith("/messages")) return response;
                const first = new TextEncoder().encode((await response.text()).split(/(?<=\\n\\n)/)[0]);
                return new Response(new ReadableStream({ start: (stream) => stream.enqueue(first) }));
            };
        }"""
    )
    type_message(page, "Tell me")
    expect(page.locator(".turn[data-position] .working")).to_be_visible()
    page.clock.fast_forward(41_000)
    expect_idle(page)
    expect(page.locator(".prose")).to_have_text("It ends.")


def test_uncited_passages_and_failures_are_not_misleading(chat):
    server, page = chat([call("search_docs", query="parental leave"), "I could not find that."])
    server.assistant.docs.upload("leave.md", b"# Leave\n\nParental leave is 16 weeks.")
    say(page, "Is there parental leave for pets?")
    expect(page.locator(".sources")).to_contain_text("Passages that it looked at")

    page.route("**/me/export", lambda route: route.abort())
    page.locator("#account").click()
    button(page, "Export").click()
    expect(page.locator("dialog #toast")).to_contain_text("cannot be reached")
    page.keyboard.press("Escape")
    expect(page.locator("body > #toast")).to_have_count(1)

    page.route("**/messages", lambda route: route.fulfill(status=401, json={"code": "unauthorized"}))
    with page.expect_event("load"):
        type_message(page, "And for twins?")
    expect(page.locator(".failure p")).to_have_text("This message was not sent.")


def test_what_happened_comes_from_events_and_not_from_the_reply(chat):
    script = [
        call("save_memory", fact="Owns a kayak"),
        "Fine.",
        "I've sent the email to Ana.",
        ValueError("Down"),
    ]
    _, page = chat(script)
    for text in ("I own a kayak", "Mail Ana", "Again"):
        say(page, text)
    expect(page.locator(".effect")).to_have_text("Saved to memory: Owns a kayak")
    expect(page.locator(".turn .notice")).to_have_text("Nothing was sent in this turn.")
    expect(page.locator(".failure")).to_contain_text("could not answer")
    expect_same_after_a_reload(page)


def test_each_call_keeps_its_own_outcome_and_a_repeat_is_flagged(chat, booking, booked):
    attic = call("book_room", room="attic") | {"id": "call_0"}
    _, page = chat([attic, RuntimeError("Down"), attic, "Left alone."], **booking)
    say(page, "Book the attic")
    button(page, "Approve").click()
    expect(page.locator(".turn")).to_contain_text("“Book room” was done")
    expect(button(page, "Retry")).to_have_count(0)
    expect_idle(page)
    say(page, "Book the attic")
    expect(page.locator(".action")).to_contain_text("The same call was already done")
    expect_accessible(page)
    button(page, "Reject").click()
    expect(page.locator(".outcome b")).to_have_text(["Book room: done", "Book room: rejected"])
    expect_idle(page)
    expect_same_after_a_reload(page)
    assert booked == [("attic", 1)]


def test_a_crash_during_a_send_shows_the_unknown_card(chat, home, tmp_path):
    with MailServer(tmp_path) as mail:
        smtp = "\n".join(f"{name} = {value!r}" for name, value in mail.settings.items())
        config = f"embedder = 'none'\ndry_run = false\n[threads]\nlease_seconds = 2\n[smtp]\n{smtp}"
        (tmp_path / "keepwell.toml").write_text(config)
        script = [call("send_message", to="ana@example.com", body="Hello")]
        server, page = chat(script, smtp=mail.settings, dry_run=False)
        say(page, "Mail Ana")
        [action] = server.assistant.user("sam").actions.list()
        command = ["-m", "keepwell", "actions", "approve", action.id, "--user", "sam", "--home", home]
        mail.on["DATA"] = lambda _: approving.kill()
        approving = subprocess.Popen([sys.executable, *command], cwd=tmp_path)
        assert approving.wait(PATIENCE) < 0
    card = page.locator(".action", has_text="Did this happen?")
    for fact in ("started", "The process stopped", mail.messages[0]["Message-ID"]):
        expect(card).to_contain_text(fact)
    button(card, "It happened").click()
    expect(page.locator(".outcome b")).to_have_text("Send message: done")
    expect(button(page, "Retry")).to_have_count(0)


def test_a_card_spells_out_what_is_invisible_and_keeps_its_edits(chat):
    ran = []

    def post(text: str, channel: str = "", copies: int | None = None) -> str:
        """Post a note on the board. Use it only when asked."""
        ran.append((text, channel, copies))
        raise OutcomeUnknown("The board did not answer.")

    text = "Hi 👩‍💻\U000e0041\u202e"
    _, page = chat([call("post", text=text), "Posted."], tools=[post], dry_run=False)
    say(page, "Post it")
    card, dialog = page.locator(".action"), page.get_by_role("dialog")
    expect(card.locator("dd")).to_have_text(r"Hi 👩‍💻\u{e0041}\u{202e}")
    button(card, "Edit").click()
    card.get_by_label("text").fill("A mistake")
    button(card, "Cancel the edit").click()
    button(card, "Edit").click()
    card.get_by_label("channel").fill("news")
    card.get_by_label("copies").fill("2")
    type_message(page, "One more thing")
    expect(dialog).to_contain_text("cancels 1 action")
    button(dialog, "Cancel").click()
    expect(page.locator("#message")).to_have_value("One more thing")
    button(card, "Approve").click()
    expect(card).to_contain_text("The board did not answer.")
    assert ran == [(text, "news", 2)]


def test_threads_are_searched_renamed_and_walked_by_keyboard_and_history(serve, visit):
    server = serve()
    for number in range(30):
        lines = [{"role": "user", "content": "Help me"}, {"role": "assistant", "content": f"Topic{number}."}]
        server.assistant.user("sam").threads.load(lines, thread=str(number))
    page = visit(server.url, token=server.token())
    rows, box, reply = page.locator(".thread .open"), page.locator("#message"), page.locator(".prose")
    expect(rows).to_have_count(30)
    expect(box).to_be_focused()
    assert page.locator("#thread-list button[tabindex='0']").count() == 3
    requests = []
    page.on("request", lambda request: "overview" in request.url or requests.append(request.url))
    rows.first.click()
    expect(reply).to_have_text("Topic29.")
    box.fill("Half a thought")
    rows.first.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(reply).to_have_text("Topic28.")
    # A poll asks with the version that it has.
    assert len([url for url in requests if "/v1/" in url and "version=" not in url]) == 2
    expect(box).to_have_value("")
    page.go_back()
    expect(reply).to_have_text("Topic29.")
    page.reload()
    expect(box).to_have_value("Half a thought")

    page.get_by_label("Search threads").fill("topic17")
    expect(rows).to_have_count(1)
    page.get_by_label("Rename the thread").click()
    page.get_by_label("Title", exact=True).fill("Budget")
    page.keyboard.press("Enter")
    expect(rows).to_contain_text("Budget")


def test_a_second_tab_is_followed(chat, visit, booking):
    server, page = chat(["Hello.", call("book_room", room="attic"), "Booked."], **booking)
    server.assistant.user("sam").memory.save("Owns a kayak")
    say(page, "I own a kayak.")
    other = visit(page.url, beside=page)
    say(other, "Book the attic")
    expect(page.locator(".action")).to_have_count(1)
    button(other, "Approve").click()
    expect(page.locator(".prose").last).to_have_text("Booked.")
    expect(page.locator(".action")).to_have_count(0)
    sam = server.assistant.user("sam")
    sam.memory.forget(sam.memory.list()[0].id)
    page.evaluate("dispatchEvent(new Event('online'))")
    expect(page.locator("#thread")).not_to_contain_text("kayak")


def test_under_a_prefix_an_expired_sign_in_leads_back_to_the_thread_and_its_draft(serve, visit):
    server, outside = serve(["Hello."]), []

    def proxy(route):
        if not urlsplit(route.request.url).path.startswith("/tools/chat/"):
            outside.append(route.request.url)
        route.continue_(url=route.request.url.replace("/tools/chat/", "/"))

    def sign_in():
        secret, token = server.tokens.create("sam")
        page.get_by_label("Token", exact=True).fill(secret)
        button(page, "Sign in").click()
        return token

    page = visit("about:blank")
    page.route("**/*", proxy)
    page.goto(f"{server.url}/tools/chat/#sign-in-failed=access_denied")
    expect(page.locator("#sign-in-error")).to_contain_text("did not let you in")
    expect_accessible(page)
    token = sign_in()
    say(page, "Hi")
    page.locator("#message").fill("And also")
    server.tokens.revoke(token.id)
    page.evaluate("dispatchEvent(new Event('online'))")
    expect(page.locator("#sign-in-error")).to_contain_text("has expired")
    sign_in()
    expect(page.locator(".prose")).to_have_text("Hello.")
    expect(page.locator("#message")).to_have_value("And also")
    assert outside == []


def test_a_phone_with_large_text_needs_no_sideways_scrolling(chat, booking):
    wide = "| a | b |\n|---|---|\n| " + "x" * 80 + " | y |\n\n```\n" + "z" * 200 + "\n```"
    _, page = chat([wide, call("book_room", room="attic")], width=360, **booking)
    say(page, "Show me")
    say(page, "Book it")
    page.evaluate("document.documentElement.style.fontSize = '200%'")
    for view in ("Threads", "Memory", "Chat"):
        button(page, view).click()
        assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.locator("#scroller").evaluate("node => node.scrollWidth === node.clientWidth")
    expect_accessible(page)


@pytest.mark.parametrize("lab", [False, True])
def test_an_erase_says_that_it_waits_and_its_receipt_outlives_a_reload(serve, visit, lab):
    server = serve([held := Held()], lab=lab)
    page = visit(server.link()) if lab else visit(server.url, token=server.token())
    dialog = page.get_by_role("dialog")
    server.assistant.user("sam").memory.save("Owns a kayak")
    type_message(page, "Hello")
    assert held.reached.wait(PATIENCE)
    for name in ("Account: sam", "Erase everything…", "Erase"):
        button(page, name).click()
    expect(dialog).to_contain_text("can no longer be stopped")
    expect(button(dialog, "Cancel")).to_have_count(0)
    page.reload()
    expect(dialog).to_contain_text("can no longer be stopped")
    held.release.set()
    expect(dialog.get_by_role("heading", name="Erased")).to_be_visible()
    expect(dialog.locator(".places div", has_text="memories").locator("dd")).to_have_text("1")
    button(dialog, "Done").click()
    expect(page.locator("#welcome" if lab else "#door")).to_be_visible()
    assert server.count("memories") == 0


def test_the_lab_offers_only_presets_whose_tools_are_on(serve, visit):
    page = visit(serve(lab=True, disabled_tools=["run_code", "send_message"]).link())
    offered = ["State a preference", "Ask the refund policy", "Ask for my preferences"]
    expect(page.locator("#tour b")).to_have_text(offered)
