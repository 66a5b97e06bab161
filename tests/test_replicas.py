"""Two real `keepwell serve` processes on one PostgreSQL server."""

import json
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from keepwell import Assistant
from keepwell.storage.tokens import Tokens
from keepwell.testing import call
from tests.support.checks import eventually
from tests.support.mail import MailServer
from tests.support.postgres import Postgres, find_programs
from tests.support.providers import Provider
from tests.support.server import ServerProcess, http_client


@pytest.fixture
def cluster(tmp_path):
    if not find_programs():
        pytest.skip("PostgreSQL is not installed")
    reached, release = threading.Event(), threading.Event()

    def answer(request):
        said = str(request["messages"][-1]["content"])
        if said.startswith("Stall"):
            reached.set()
            release.wait(120)
            return [call("save_memory", fact="Written too late")]
        return call("send_message", to="ana@example.com", body=said) if said.startswith("Mail") else "ok"

    with ExitStack() as stack:
        postgres = Postgres()
        stack.callback(postgres.remove)
        url = f"{postgres.url}/postgres"
        provider, mail = (
            stack.enter_context(Provider("openai", answer)),
            stack.enter_context(MailServer(tmp_path)),
        )
        stack.callback(release.set)
        settings = {
            "DATABASE": url,
            "EMBEDDER": "none",
            "DRY_RUN": "false",
            "SMTP": json.dumps(mail.settings),
            "THREADS__LEASE_SECONDS": "4",
        }
        variables = (
            os.environ
            | provider.environment()
            | {f"KEEPWELL_{name}": value for name, value in settings.items()}
        )
        folders = [tmp_path / name for name in "ab"]
        for folder in folders:
            folder.mkdir()
        started = [ServerProcess(folder, "serve", "--port", 0, env=variables) for folder in folders]
        for server in started:
            stack.push(server)
        servers = [server.__enter__() for server in started]
        with Assistant(database=url, embedder="none") as assistant:
            token = Tokens(assistant._db).create("sam")[0]
        clients = [stack.enter_context(http_client(server.url, token)) for server in servers]
        yield SimpleNamespace(**locals())
        assert not any(list(folder.glob(".keepwell")) for folder in folders)


def say(client, text, thread="t"):
    return client.post(f"/v1/threads/{thread}/messages", json={"text": text})


def test_replicas_share_threads_approvals_and_forgetting_and_outlive_a_database_restart(cluster):
    one, two = cluster.clients
    memory = one.post("/v1/memories", json={"text": "Owns a kayak"}).json()
    say(one, "I own a kayak. Begin here.")
    assert say(two, "Go on there.").json()["recalled"][0]["id"] == memory["id"]
    assert "Begin here." in str(cluster.provider.requests[-1])

    assert one.delete(f"/v1/memories/{memory['id']}").status_code == 200
    assert say(two, "And now?").json()["recalled"] == []
    assert "kayak" not in str(cluster.provider.requests[-1])

    with ThreadPoolExecutor(4) as pool:
        for number in range(5):
            action = say(one, f"Mail {number}", "m").json()["pending"][0]["id"]
            racing = [pool.submit(client.post, f"/v1/actions/{action}/approve") for client in (one, two) * 2]
            assert sorted(each.result().status_code for each in racing) == [200, 409, 409, 409]
    assert [each.get_content().strip() for each in cluster.mail.messages] == [
        f"Mail {number}" for number in range(5)
    ]

    cluster.postgres.stop()
    down = say(one, "Anyone?")
    assert down.status_code == 503 and two.get("/readyz").status_code == 503
    cluster.postgres.start()
    assert [say(client, "Back?").json()["text"] for client in (one, two)] == ["ok", "ok"]


def test_a_replica_that_stalls_past_its_lease_can_no_longer_write(cluster):
    one, two = cluster.clients
    with ThreadPoolExecutor() as pool:
        stalled = pool.submit(say, one, "Stall")
        assert cluster.reached.wait(120)
        cluster.servers[0].process.send_signal(signal.SIGSTOP)
        cluster.release.set()
        try:
            eventually(lambda: say(two, "Take over").status_code == 200)
        finally:
            cluster.servers[0].process.send_signal(signal.SIGCONT)
        assert stalled.result().status_code == 409
    with Assistant(database=cluster.url, embedder="none") as assistant:
        sam = assistant.user("sam")
        assert [each.text for each in sam.threads.messages("t")] == ["Stall", "Take over", "ok"]
        assert [each.text for each in sam.threads.window("t").messages] == ["Stall", "Take over", "ok"]
        assert sam.memory.list() == []
