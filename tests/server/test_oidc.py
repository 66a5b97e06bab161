"""The flow itself, against a real provider. The page's tests go through it in a browser."""

import logging
from urllib.parse import parse_qs, urlsplit

import pytest

from keepwell.errors import ConfigError
from keepwell.server.app import create_app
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
