import re
import signal
import socket

import pytest

from tests.support.server import ServerProcess, http_client


@pytest.fixture
def taken_port():
    with socket.create_server(("127.0.0.1", 0)) as other:
        yield other.getsockname()[1]


def test_a_token_is_printed_alone_stored_hashed_listed_and_revoked(keepwell, home):
    made = keepwell(
        "token", "create", "--user", "sam", "--group", "hr", "--name", "laptop", "--expires", "2h"
    )
    secret = made.out.strip()
    assert re.fullmatch(r"kw_[\w-]{43}\n", made.out)
    assert not any(secret.encode() in file.read_bytes() for file in home.iterdir())
    other = keepwell("token", "create", "--user", "lena", "--expires", "never", "--json").json
    listed = keepwell("token", "list", "--json").json
    assert [(each["user_id"], each["groups"], bool(each["expires_at"])) for each in listed] == [
        ("sam", ["hr"], True),
        ("lena", [], False),
    ]
    table = keepwell("token", "list", "--user", "sam").out
    assert "laptop" in table and "lena" not in table and secret not in table
    assert keepwell("token", "revoke", secret).code == keepwell("token", "revoke", other["id"]).code == 0
    assert keepwell("token", "list", "--json").json == []
    assert keepwell("token", "revoke", other["id"]).code == 1


def test_a_service_token_has_a_name_and_no_user(keepwell):
    for wrong in ([], ["--name", "bot", "--user", "sam"]):
        refused = keepwell("token", "create", "--service", *wrong)
        assert (refused.code, refused.out) == (2, "") and "--name" in refused.err
    secret = keepwell("token", "create", "--service", "--name", "bot", "--group", "hr").out.strip()
    [listed] = keepwell("token", "list", "--json").json
    assert (listed["kind"], listed["name"], listed["groups"]) == ("service", "bot", ["hr"])
    assert keepwell("token", "revoke", secret).code == 0


def test_a_wrong_expiry_names_the_forms(keepwell):
    refused = keepwell("token", "create", "--expires", "soon")
    assert (refused.code, refused.out) == (2, "") and "90d" in refused.err


def test_serve_names_a_taken_port(keepwell, taken_port):
    refused = keepwell("serve", "--port", taken_port)
    assert refused.code == 2 and f"Port {taken_port} is in use" in refused.err


def test_lab_finds_a_free_port_and_prints_a_link_that_signs_in(tmp_path, taken_port):
    (tmp_path / "keepwell.toml").write_text('embedder = "none"')
    with (
        ServerProcess(tmp_path, "lab", "--samples", "--port", taken_port) as lab,
        http_client(lab.url) as browser,
    ):
        assert not lab.url.endswith(f":{taken_port}") and "not a language model" in lab.out
        page = browser.get(re.search(r"http://\S+code=\S+", lab.out)[0], follow_redirects=True)
        assert "<title>Keepwell</title>" in page.text
        assert browser.get("/v1/documents/search?q=refund").json()["items"][0]["title"] == "Refund policy"
        lab.process.send_signal(signal.SIGINT)
        assert lab.process.wait(120) == 0
        assert lab.log == []
