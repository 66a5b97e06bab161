"""The page in a real Chromium."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.npm import node_modules

QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
QUIET += ["--disable-component-update", "--disable-sync"]
PATIENCE_MS = int(os.environ.get("TEST_BROWSER_SECONDS", 60)) * 1000
expect.set_options(timeout=PATIENCE_MS)


# Playwright holds the thread's event loop, so it must be gone before another file's async tests run.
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

    def open_page(url, width=1440, beside=None, token=None, **options):
        """With `beside`, it is another tab of that page's browser. With `token`, it is signed in."""
        size = {"width": width, "height": 860}
        context = beside.context if beside else browser.new_context(viewport=size, **options)
        if token:
            session = f"{url.split('#')[0].rstrip('/')}/v1/session"
            assert context.request.post(session, headers={"Authorization": f"Bearer {token}"}).ok
        page = context.new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        pages.append(page)
        page.goto(url)
        return page

    yield open_page
    for page in pages:
        page.context.close()
    assert faults == []


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def type_message(page, text):
    page.get_by_label("Message", exact=True).fill(text)
    page.keyboard.press("Enter")


def expect_idle(page):
    expect(page.locator("#send")).to_be_enabled()


def say(page, text):
    type_message(page, text)
    expect_idle(page)


def expect_accessible(page):
    """axe-core finds nothing serious in what is on the screen, in light or in dark."""
    page.evaluate((node_modules() / "axe-core/axe.min.js").read_text())
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
        found = page.evaluate("axe.run({ resultTypes: ['violations'], preload: false })")["violations"]
        serious = [each for each in found if each["impact"] in ("serious", "critical")]
        assert not serious, [
            (scheme, each["id"], node["target"], node["failureSummary"])
            for each in serious
            for node in each["nodes"]
        ]
