"""The administrators' page in a real Chromium."""

import json

import pytest
from playwright.sync_api import expect

from keepwell import OutcomeUnknown
from keepwell.evals import load_cases
from keepwell.records import Person
from keepwell.storage import people
from keepwell.testing import call
from tests.support.browser import button, expect_accessible

MARKUP = '<img src="/x" onerror="document.title=1">'
LEAVE = b"# Leave\n\nAnnual leave is 25 days a year."


def file(name, data):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": data}


@pytest.fixture
def enter(visit):
    def open_section(server, section, width=1440):
        page = visit(server.url, width, token=server.token("hana", groups=["hr-admins"]))
        page.goto(f"{server.url}/admin#{section}")
        return page

    return open_section


@pytest.fixture
def workplace(console):
    """Sam has rated a reply, and has a payment whose outcome is unknown."""

    def pay(payee: str, account: int) -> str:
        """Pay an invoice. Use it only when the user asks for a payment."""
        raise OutcomeUnknown("The bank did not answer.")

    asked = call("pay", payee=MARKUP, account=1234567890123456789)
    script = [
        call("search_docs", query="annual leave"),
        "You have **20** days [1].",
        asked,
        "It may be paid.",
    ]
    server, _ = console(script, tools=[pay], dry_run=False)
    server.assistant.docs.upload("leave.md", LEAVE, url="https://wiki.example.com/leave")
    sam = server.assistant.user("sam")
    sam.threads.rate(sam.send("How much leave?").thread, 1, "down", MARKUP)
    sam.approve(sam.send("Pay the invoice").pending[0].id)
    return server


def test_documents_are_uploaded_searched_replaced_and_removed(console, enter):
    server, _ = console(server={"upload_mb": 1})
    page = enter(server, "documents")
    files = [file("big.md", b"a " * 2**22), file("leave.md", LEAVE), file("scan.pdf", b"%PDF-1.7 cut")]
    page.get_by_label("Files", exact=True).set_input_files(files)
    page.get_by_label("Groups that may read them").fill("hr\ncn=pay,ou=staff")
    # Being over the rate limit delays a file, and does not fail it.
    page.route(
        "**/documents", lambda route: route.fulfill(status=429, json={"code": "rate_limited"}), times=1
    )
    button(page, "Upload").click()
    outcomes = ["The file is over the limit of 1 MB", "Added for cn=pay,ou=staff, hr", "Cannot read scan.pdf"]
    expect(page.locator(".uploads li")).to_contain_text(outcomes)

    def search(groups):
        page.get_by_label("Question").fill("annual leave")
        page.get_by_label("As a member").fill(groups)
        button(page, "Search").click()

    search("")
    expect(page.get_by_text("do not cover that")).to_be_visible()
    button(page, "Replace Leave").click()
    page.get_by_label("New file").set_input_files(file("leave-2.md", LEAVE.replace(b"25", b"30")))
    button(page, "Replace").click()
    expect(page.locator("tbody tr")).to_contain_text(["leave-2.md"])
    search("hr")
    expect(page.locator(".entries")).to_contain_text("30 days")
    expect_accessible(page)

    button(page, "Edit Leave").click()
    page.get_by_label("Groups that may read it,").fill("")
    button(page, "Save").click()
    expect(page.locator("tbody")).to_contain_text("Everyone")
    button(page, "Remove Leave").click()
    button(page, "Remove").click()
    expect(page.get_by_text("No documents yet.")).to_be_visible()
    assert server.assistant.docs.list() == []


def test_feedback_an_unknown_action_and_a_person_are_dealt_with(workplace, enter, tmp_path):
    people.save(workplace.assistant._db, Person(id="sam", name="Sam Okafor"))
    page, dialog = enter(workplace, "quality"), "#dialog"
    expect(page.locator(".byline")).to_contain_text("Sam Okafor")
    expect(page.locator(".quoted")).to_have_text(MARKUP)
    page.get_by_text("The reply", exact=True).click()
    expect(page.locator(".prose strong")).to_have_text("20")
    with page.expect_download() as saved:
        button(page, "Download as an eval case").click()
    saved.value.save_as(tmp_path / "case.yaml")
    assert load_cases(tmp_path / "case.yaml")[0].steps[0].say == "How much leave?"

    page.get_by_role("link", name="Actions").click()
    button(page, "Pay").click()
    expect(page.locator(dialog)).to_contain_text("1234567890123456789")
    expect_accessible(page)
    page.get_by_label("It did not happen").check()
    button(page, "Record").click()
    expect(page.locator("tbody .badge")).to_have_text("Failed")

    page.get_by_role("link", name="People").click()
    page.get_by_label("Find a person").fill("SAM")
    expect(page.locator("tbody tr")).to_have_count(1)
    button(page, "Sam Okafor").click()
    with page.expect_download() as saved:
        button(page, "Export").click()
    assert len(json.loads(saved.value.path().read_text())["threads"]) == 2
    button(page, "Erase…").click()
    page.get_by_label("Type erase").fill("yes")
    page.keyboard.press("Enter")
    expect(page.locator(f"{dialog} .error")).to_contain_text("Type the word")
    assert "sam" in workplace.assistant.admin.users()
    page.get_by_label("Type erase").fill("Erase")
    page.keyboard.press("Enter")
    expect(page.locator(dialog)).to_contain_text("Erased Sam Okafor")
    button(page, "Done").click()
    expect(page.get_by_text("Nobody matches.")).to_be_visible()
    page.get_by_role("link", name="Audit log").click()
    expect(page.locator("tbody tr .lead")).to_contain_text(["Erased", "Exported", "Resolved"])


def test_every_section_is_accessible_and_fits_a_phone(workplace, enter):
    page = enter(workplace, "", width=360)
    for section, shown in {
        "Documents": "leave.md",
        "Quality": "How much leave?",
        "Cost": "no price",
        "People": "hana",
        "Actions": "1234567890123456789",
        "Audit log": "Proposed",
    }.items():
        page.get_by_role("link", name=section, exact=True).click()
        expect(page.get_by_role("heading", level=2)).to_have_text(section)
        expect(page.locator("main")).to_contain_text(shown)
        expect(page.get_by_text("Loading…")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, section
        expect_accessible(page)


def test_a_failed_load_can_be_tried_again_and_a_user_is_turned_away(console, enter, visit):
    server, _ = console()
    page = enter(server, "documents")
    expect(page.get_by_text("No documents yet.")).to_be_visible()
    page.context.set_offline(True)
    page.get_by_role("link", name="People").click()
    expect(page.locator("main .error")).to_contain_text("cannot be reached")
    page.context.set_offline(False)
    button(page, "Try again").click()
    expect(button(page, "hana")).to_be_visible()

    other = visit(server.url, token=server.token("sam"))
    other.goto(f"{server.url}/admin")
    expect(other.locator("main")).to_contain_text("This page is for administrators")
