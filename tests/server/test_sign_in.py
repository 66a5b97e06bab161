import json
import re
import sqlite3
import threading
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from keepwell.errors import ConfigError
from keepwell.server.app import create_app
from tests.support.server import http_client


def whoami(client, **options):
    response = client.get("/v1/me", **options)
    return response.json()["user"] if response.is_success else response.status_code


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def test_every_route_but_the_probes_and_the_page_needs_a_token(serve):
    server = serve()
    nobody = server.client(None)
    paths = server.client().get("/openapi.json").json()["paths"]
    routes = [(method, re.sub(r"{\w+}", "x", path)) for path in paths for method in paths[path]]
    routes += [("post", "/mcp"), ("get", "/openapi.json"), ("get", "/")]
    answers = {path: nobody.request(method, path) for method, path in routes}
    assert {path for path, answer in answers.items() if answer.status_code != 401} == {
        "/",
        "/healthz",
        "/readyz",
    }
    assert answers["/mcp"].headers["www-authenticate"] == "Bearer"
    assert nobody.get("/static/..%2Fapp.py").status_code == 404


def test_a_token_ends_when_revoked_or_expired_and_so_does_its_cookie(serve, database_url):
    server = serve(database=database_url)
    secret, token = server.tokens.create("sam")
    browser = server.client(None)
    cookie = browser.post("/v1/session", headers=bearer(secret)).headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=strict" in cookie and secret not in cookie
    assert whoami(browser) == "sam"
    assert browser.post("/v1/session").status_code == 403
    assert whoami(browser, headers=bearer(browser.cookies["keepwell"])) == 401
    server.tokens.revoke(token.id)
    assert whoami(browser) == whoami(browser, headers=bearer(secret)) == 401
    assert whoami(server.client(expires_at=datetime.now(UTC) - timedelta(seconds=1))) == 401


def test_a_request_that_expects_another_user_is_refused(serve):
    client = serve().client("zoë/1%")
    assert whoami(client, headers={"X-Keepwell-User": "zo%C3%AB%2F1%25"}) == "zoë/1%"
    for other in ("lena", "", "zo%EB%2F1%25", "ZO%C3%AB%2F1%25"):
        refused = client.delete("/v1/me", headers={"X-Keepwell-User": other})
        assert (refused.status_code, refused.json()["code"]) == (403, "wrong_user")
    assert whoami(client) == "zoë/1%"


def test_signing_out_ends_the_cookie_at_the_server(serve):
    server = serve()
    browser = server.client(None)
    browser.post("/v1/session", headers=bearer(server.token()))
    cookie = browser.cookies["keepwell"]
    browser.delete("/v1/session")
    assert whoami(browser, headers={"Cookie": f"keepwell={cookie}"}) == 401


def test_the_labs_link_works_once_and_its_cookie_only_in_the_lab(serve):
    lab, served = serve(lab=True), serve()
    link, browser, late = lab.link(), lab.client(None), lab.client(None)
    assert whoami(browser, headers=bearer(link.partition("=")[2])) == 401
    browser.get(link)
    assert "spent" in late.get(link).headers["location"]
    assert (whoami(browser), whoami(late)) == ("sam", 401)
    browser.put("/v1/session/user", json={"user": "lena"})
    assert whoami(browser) == "lena"
    assert browser.delete("/v1/me").is_success and whoami(browser) == "lena"

    [(name, cookie)] = browser.cookies.items()
    visitor = served.client(None)
    assert whoami(visitor, headers={"Cookie": f"keepwell={cookie}; {name}={cookie}"}) == 401
    assert visitor.get(served.link()).status_code == 404
    assert served.client().put("/v1/session/user", json={"user": "lena"}).status_code == 404
    assert lab.client().put("/v1/session/user", json={"user": "lena"}).status_code == 403


def test_host_and_origin_are_checked(serve):
    server = serve(server={"public_url": "https://help.example.com", "allowed_hosts": ["*.svc.example"]})
    sam = server.client()
    for host in ("localhost:80", "help.example.com", "Keepwell.svc.example:8000", "[::1]:8000"):
        assert whoami(sam, headers={"Host": host}) == "sam"
    for host in ("other.example.com", "localhost.example.com"):
        assert whoami(sam, headers={"Host": host}) == 400
    for origin in (server.url, "https://help.example.com"):
        assert whoami(sam, headers={"Origin": origin}) == "sam"
    for origin in ("https://other.example.com", "http://127.0.0.1:1", "null"):
        assert sam.delete("/v1/me", headers={"Origin": origin}).status_code == 403
    assert "Secure" in sam.post("/v1/session").headers["set-cookie"]
    assert "default-src 'none'" in sam.get("/").headers["content-security-policy"]


def test_replicas_share_each_users_rate(serve, database_url):
    one, two = (serve(database=database_url, server={"requests_per_minute": 4}) for _ in range(2))
    clients = [one.client(), two.client()]
    # A minute may end during the first round, but not during both.
    for _ in range(2):
        answers = [clients[n % 2].get("/v1/me") for n in range(5)]
        if answers[-1].status_code == 429:
            break
    assert answers[-1].json()["code"] == "rate_limited"
    assert 1 <= int(answers[-1].headers["retry-after"]) <= 60
    assert whoami(one.client("lena")) == "lena"


def test_a_signed_in_get_does_not_wait_for_sqlites_write_lock(serve, home):
    server = serve(server={"requests_per_minute": 6})
    sam = server.client()
    with closing(sqlite3.connect(home / "keepwell.db", timeout=60)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        paths = ["/v1/me", "/v1/threads", "/v1/memories", "/v1/actions"] * 4
        statuses = [sam.get(path, timeout=20).status_code for path in paths]
    # The requests were counted all the same.
    assert statuses[:6] == [200] * 6 and set(statuses) == {200, 429}


@pytest.fixture
def provider():
    key = ec.generate_private_key(ec.SECP256R1())
    published = {"keys": [jwt.algorithms.ECAlgorithm.to_jwk(key.public_key(), as_dict=True) | {"kid": "1"}]}

    class Keys(BaseHTTPRequestHandler):
        def do_GET(self):
            # Some providers' firewalls block Python's default user agent.
            blocked = self.headers["User-Agent"].startswith("Python-urllib")
            self.send_response(403 if blocked else 200 if self.path == "/keys" else 500)
            self.end_headers()
            self.wfile.write(json.dumps(published).encode())

    def issue(signer=key, algorithm="ES256", **changes):
        claims = {"iss": "https://id.example.com", "aud": "keepwell", "sub": "ana", "exp": time.time() + 900}
        claims = {name: value for name, value in (claims | changes).items() if value is not None}
        return jwt.encode(claims, signer, algorithm, headers={"kid": "1"})

    with HTTPServer(("127.0.0.1", 0), Keys) as keys:
        threading.Thread(target=keys.serve_forever, args=(0.02,), daemon=True).start()
        url = f"http://127.0.0.1:{keys.server_port}/keys"
        yield {"jwks_url": url, "issuer": "https://id.example.com", "audience": "keepwell"}, issue
        keys.shutdown()


def test_a_jwt_is_checked_against_the_providers_keys(serve, provider):
    settings, issue = provider
    server = serve(server=settings)
    browser = server.client(None)
    account = browser.get("/v1/me", headers=bearer(issue(groups=["hr"]))).json()
    assert (account["user"], account["groups"]) == ("ana", ["hr"])
    for wrong in (
        issue(iss="https://other.example.com"),
        issue(aud="payroll"),
        issue(exp=time.time() - 600),
        issue(exp=None),
        issue(sub=None),
        issue(groups=[{"name": "hr"}]),
        issue(signer=ec.generate_private_key(ec.SECP256R1())),
        issue(signer="a shared secret of at least 32 bytes", algorithm="HS256"),
        issue(signer=None, algorithm="none"),
        "not.a.jwt",
    ):
        assert whoami(browser, headers=bearer(wrong)) == 401
    assert whoami(server.client()) == "sam"
    browser.post("/v1/session", headers=bearer(issue()))
    assert whoami(browser) == "ana"
    assert next(iter(browser.cookies.jar)).expires <= time.time() + 900


def test_groups_are_read_from_nested_and_dotted_claims(serve, provider):
    settings, issue = provider
    for claim, sent in [
        ("realm_access.roles", {"realm_access": {"roles": ["hr"]}}),
        ("resource_access.keepwell.web.roles", {"resource_access": {"keepwell.web": {"roles": ["hr"]}}}),
        ("https://example.com/groups", {"https://example.com/groups": "hr"}),
    ]:
        client = serve(server=settings | {"groups_claim": claim}).client(None)
        assert client.get("/v1/me", headers=bearer(issue(**sent))).json()["groups"] == ["hr"]


def test_a_jwts_claims_are_stored_by_a_write_and_not_by_a_read(serve, provider):
    settings, issue = provider
    server = serve(server=settings)
    client = server.client(None)
    client.get("/v1/threads", headers=bearer(issue(name="Ana Silva")))
    assert server.count("people") == 0
    for claims in ({"name": "Ana Silva", "manager": "lena"}, {"manager": "hana"}):
        client.post("/v1/memories", json={"text": "Likes jazz"}, headers=bearer(issue(**claims)))
    profile = server.assistant.user("ana").export()["profile"]
    assert (profile["name"], profile["claims"]["manager"]) == ("Ana Silva", "hana")


def test_groups_that_are_elsewhere_are_not_dropped_in_silence(serve, provider, caplog):
    settings, issue = provider
    client = serve(server=settings).client(None)
    overage = client.get("/v1/me", headers=bearer(issue(_claim_names={"groups": "src1"})))
    assert (overage.status_code, overage.json()["code"]) == (403, "too_many_groups")
    assert whoami(client, headers=bearer(issue(realm_access={"roles": ["hr"]}))) == "ana"
    [warning] = [record for record in caplog.records if record.msg == "groups_claim_missing"]
    assert warning.claims_with_lists == ["realm_access.roles"]


def test_an_mcp_client_can_discover_who_gives_tokens(serve, provider):
    server = serve(server=provider[0])
    nobody = server.client(None)
    [address] = re.findall(r'resource_metadata="(.+)"', nobody.post("/mcp/").headers["www-authenticate"])
    described = nobody.get(address).json()
    assert described["resource"] == f"{server.url}/mcp"
    assert described["authorization_servers"] == ["https://id.example.com"]
    without = serve().client(None).get("/.well-known/oauth-protected-resource")
    assert without.status_code == 404 and "token create" in without.json()["detail"]


def test_a_provider_that_is_down_is_not_the_callers_fault(serve, provider):
    settings, issue = provider
    server = serve(server=settings | {"jwks_url": settings["jwks_url"] + "-down"})
    with http_client(server.url, issue()) as client:
        assert whoami(client) == 503


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"jwks_url": "https://id.example.com/keys"}, "audience"),
        ({"jwks_url": "http://id.example.com/keys", "issuer": "a", "audience": "b"}, "https"),
        ({"public_url": "help.example.com"}, "public_url"),
    ],
)
def test_unsafe_settings_stop_the_start(open_assistant, settings, named):
    with pytest.raises(ConfigError, match=named):
        create_app(open_assistant(server=settings))
