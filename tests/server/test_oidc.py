"""Company sign-in, against a real provider."""

import logging
from datetime import timedelta
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

from keepwell.errors import ConfigError
from keepwell.server.app import create_app
from keepwell.storage.schema import now
from tests.support.browser import button, expect_accessible
from tests.support.identity_provider import company_server


def up_to_the_callback(browser, login, **params):
    """Gives the address that the provider sends the browser back to."""
    form = browser.get("/oidc/start", params=params, follow_redirects=True)
    answer = browser.post(form.url, data={"login": login})
    while "/oidc/callback" not in str(answer.next_request.url):
        answer = browser.send(answer.next_request)
    return answer.next_request.url


def outcome(browser, callback):
    return browser.get(callback).headers["location"].partition("#")[2]


def test_a_sign_in_brings_name_email_and_nested_groups_and_works_once(open_assistant):
    with company_server(open_assistant) as server:
        browser, other = server.client(None), server.client(None)
        asked = parse_qs(urlsplit(other.get("/oidc/start").headers["location"]).query)
        assert (asked["response_type"], asked["code_challenge_method"]) == (["code"], ["S256"])
        callback = up_to_the_callback(browser, "hana", next="#action=a1")
        # A browser that did not begin this sign-in cannot finish it.
        assert outcome(other, callback) == "sign-in-failed=took_too_long"
        assert outcome(browser, callback) == "action=a1"
        account = browser.get("/v1/me").json()
        assert (account["user"], account["name"], account["email"]) == (
            "hana",
            "Hana Novák",
            "hana@example.com",
        )
        assert (account["groups"], account["admin"]) == (["hr", "hr-admins"], True)
        assert outcome(browser, callback) == "sign-in-failed=took_too_long"

        assert outcome(other, up_to_the_callback(other, "stranger")) == "sign-in-failed=access_denied"
        assert other.get("/v1/me").status_code == 401
        assert outcome(other, up_to_the_callback(other, "sam")) == ""
        assert other.get("/v1/admin/users").status_code == 403
        [found] = browser.get("/v1/admin/users", params={"q": "okafor"}).json()["items"]
        assert (found["id"], found["name"]) == ("sam", "Sam Okafor")


def test_too_many_groups_and_a_provider_that_is_down_are_named(open_assistant):
    with company_server(open_assistant, groups_claim="groups") as server:
        browser, late = server.client(None), server.client(None)
        assert outcome(browser, up_to_the_callback(browser, "busy")) == "sign-in-failed=too_many_groups"
        callback = up_to_the_callback(late, "sam")
        server.provider.kill()
        server.provider.wait()
        assert outcome(late, callback) == "sign-in-failed=identity_provider_error"
        assert browser.get("/v1/me").status_code == late.get("/v1/me").status_code == 401


def test_a_wrong_secret_is_logged_by_the_providers_code(open_assistant, caplog):
    with company_server(open_assistant, oidc={"client_secret": "stale"}) as server:
        browser = server.client(None)
        assert (
            outcome(browser, up_to_the_callback(browser, "sam")) == "sign-in-failed=identity_provider_error"
        )
    [failure] = [record for record in caplog.records if record.msg == "sign_in_failed"]
    assert (failure.levelno, failure.provider_error) == (logging.WARNING, "invalid_client")


def test_the_issuer_must_be_https(open_assistant):
    with pytest.raises(ConfigError, match=r"server\.oidc\.issuer"):
        create_app(open_assistant(server={"oidc": {"issuer": "http://id.example.com", "client_id": "k"}}))


def test_in_a_browser_a_sign_in_returns_to_its_page_expires_and_ends(open_assistant, visit, monkeypatch):
    def sign_in(login=None):
        page.get_by_role("link", name="Sign in with your company account").click()
        if login:
            page.get_by_label("Login").fill(login)
            button(page, "Continue").click()

    with company_server(open_assistant) as server:
        page = visit(f"{server.url}/admin#people")
        sign_in("hana")
        expect(page.locator("tbody")).to_contain_text("hana@example.com")
        assert page.url == f"{server.url}/admin#people"

        monkeypatch.setattr("keepwell.storage.tokens.now", lambda: now() + timedelta(hours=13))
        page.get_by_role("link", name="Cost").click()
        expect(page.locator("#sign-in-error")).to_contain_text("Your sign-in has expired")
        expect_accessible(page)
        monkeypatch.undo()
        # The provider's own session still stands, so it asks nothing.
        sign_in()
        expect(page.get_by_role("heading", level=2)).to_have_text("Cost")

        # After signing out, it must not let the next person in as Hana.
        button(page, "Sign out").click()
        sign_in("stranger")
        expect(page.locator("#sign-in-error")).to_contain_text("did not let you in")
        sign_in("sam")
        expect(page.locator("#user-name")).to_have_text("Sam Okafor")
