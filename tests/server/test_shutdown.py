"""The operator's view of a real process: probes, logs and SIGTERM."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from keepwell.api.admin import database_of
from tests.support.checks import eventually
from tests.support.server import Held, ServerProcess, http_client

SLOW_TOOL = '''
import time
from pathlib import Path

def send_message(to: str, body: str, subject: str = "") -> str:
    """Send an email. Use it only when the user asks."""
    Path(f"began-{to}").touch()
    while not Path(f"release-{to}").exists():
        time.sleep(0.05)
    with Path("sent").open("a") as sent:
        print(to, file=sent)
    return "Sent."
'''
CONFIG = """
embedder = "none"
tools = ["slow_mail:send_message"]
disabled_tools = ["send_message"]
dry_run = false
"""


def test_sigterm_drains_running_turns_and_the_log_holds_no_text(open_assistant, home, tmp_path):
    (tmp_path / "slow_mail.py").write_text(SLOW_TOOL)
    (tmp_path / "keepwell.toml").write_text(CONFIG)
    assistant = open_assistant()
    token, _ = assistant.admin.create_token("sam")
    with (
        ServerProcess(tmp_path, "serve", "--port", 0, "--home", home) as server,
        http_client(server.url, token) as sam,
        ThreadPoolExecutor() as pool,
    ):
        assert sam.get("/readyz").json() == sam.get("/healthz").json() == {"status": "ok"}
        sam.get("/v1/memories/search?q=zeppelin")
        sam.post("/v1/memories", json={"text": ["zeppelin"]})

        def propose(name):
            text = f"Email {name}@example.com saying the zeppelin has landed"
            reply = sam.post(f"/v1/threads/zeppelin-{name}/messages", json={"text": text}).json()
            assert reply.get("pending"), (reply, server.log)
            return f"/v1/actions/{reply['pending'][0]['id']}/approve"

        stays = pool.submit(sam.post, propose("stays"))
        with pytest.raises(httpx.ReadTimeout):
            sam.post(propose("leaves"), timeout=httpx.Timeout(60, read=0.2))
        eventually(lambda: len(list(tmp_path.glob("began-*"))) == 2)
        server.process.send_signal(signal.SIGTERM)
        eventually(lambda: any(line["event"] == "draining" for line in server.log))
        (tmp_path / "release-stays@example.com").touch()
        assert stays.result().status_code == 200
        # Now no connection is left, and only the turn whose client has gone keeps the process alive.
        with pytest.raises(httpx.TransportError):
            sam.get("/readyz")
        (tmp_path / "release-leaves@example.com").touch()
        assert server.process.wait(120) == 0

    user = assistant.user("sam")
    assert (tmp_path / "sent").read_text().split() == ["stays@example.com", "leaves@example.com"]
    assert [action.status for action in user.actions.list()] == ["done", "done"]
    assert user.threads.messages("zeppelin-leaves")[-1].role == "assistant"
    requests = [(line["route"], line["status"], line["user"]) for line in server.log if "route" in line]
    assert ("/v1/threads/{id}/messages", 200, "sam") in requests
    assert token not in (written := json.dumps(server.log) + server.out) and "zeppelin" not in written


def test_a_turn_that_outlasts_the_drain_is_stopped_and_its_thread_answers_again(serve):
    held = Held()
    server = serve([held], server={"drain_seconds": 0.2})
    asked = {"url": "/v1/threads/t/messages", "json": {"text": "Hi"}, "headers": {"Idempotency-Key": "k"}}
    with ThreadPoolExecutor() as pool:
        turn = pool.submit(server.client().post, **asked)
        assert held.reached.wait(60)
        server.stop()
        assert (turn.result().status_code, turn.result().json()["code"]) == (503, "shutting_down")
        assert "may have happened" in turn.result().json()["detail"]
    held.release.set()
    sam = serve(["Here."]).client()
    eventually(lambda: not sam.get("/v1/threads/t").json()["busy"])
    assert sam.post(**asked).json()["text"] == "Here."
    assert sam.get("/v1/threads/t").json()["length"] == 2


def test_a_broken_database_fails_readiness_but_not_health(serve, home):
    server = serve()
    sam = server.client()
    database_of(server.assistant.admin).close()
    for file in home.glob("keepwell.db*"):
        file.write_bytes(b"This is not a database." * 400)
    assert sam.get("/healthz").status_code == 200
    ready = sam.get("/readyz")
    assert ready.status_code == 503 and str(home) not in ready.text
    refused = sam.get("/v1/memories")
    assert refused.status_code == 503 and "corrupt" in refused.json()["detail"]
