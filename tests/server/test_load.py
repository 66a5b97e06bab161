"""Bounds on turns, users who do not hold each other up, and several workers."""

import os
import re
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import httpx
import psycopg
import pytest

from keepwell.server.lanes import _AT_ONCE
from tests.support.checks import eventually
from tests.support.server import PATIENCE, ServerProcess, http_client

RUN = {"threadId": "x", "runId": "r", "messages": [{"id": "1", "role": "user", "content": "Hi"}]}


class Slow:
    """Holds every request whose message is "Wait", and answers the others."""

    def __init__(self):
        self.waiting, self.release = [], threading.Event()

    def __call__(self, messages):
        if messages[-1].text.endswith("Wait"):
            self.waiting.append(messages)
            assert self.release.wait(PATIENCE)
        return "Done."


@pytest.fixture
def pool():
    with ThreadPoolExecutor(70) as pool:
        yield pool


@pytest.fixture
def slow(pool):
    yield (slow := Slow())
    slow.release.set()


def say(client, text, thread="t"):
    return client.post(f"/v1/threads/{thread}/messages", json={"text": text})


def test_turns_past_the_limit_are_refused_with_nothing_stored(serve, pool, slow):
    server = serve(slow, server={"max_turns": 20})
    users = [server.client(f"user{number}") for number in range(11)]
    running = [pool.submit(say, users[0], "Wait", thread) for thread in "ab"]
    eventually(lambda: len(slow.waiting) == 2)
    refused = [say(users[0], "Hi")]
    assert say(users[10], "Hi").status_code == 200

    running += [pool.submit(say, user, "Wait", thread) for user in users[1:10] for thread in "ab"]
    eventually(lambda: len(slow.waiting) == 20)
    chat = {"model": "keepwell", "messages": RUN["messages"]}
    refused += [
        say(users[10], "Hi"),
        users[10].post("/v1/agui", json=RUN),
        users[10].post("/v1/chat/completions", json=chat),
    ]
    # So that a refusal costs no query.
    refused.append(users[10].post("/v1/agui", json=RUN, headers={"authorization": "Bearer unknown"}))
    for each in refused:
        assert (each.status_code, each.json()["code"], each.headers["retry-after"]) == (
            503,
            "overloaded",
            "5",
        )
    assert server.count("messages") == 22
    assert users[0].get("/v1/threads").status_code == users[0].get("/readyz").status_code == 200

    slow.release.set()
    assert {each.result().status_code for each in running} == {200}
    assert say(users[0], "Hi").status_code == 200


def test_a_long_message_gets_its_refusal_on_a_connection_that_then_closes(serve, pool, slow):
    server = serve(slow, server={"max_turns": 1})
    pool.submit(say, server.client(), "Wait")
    eventually(lambda: slow.waiting)
    headers = {"Authorization": f"Bearer {server.token('ana')}", "Connection": "close"}
    # Unlike httpx, this client reads no answer once a write has failed.
    with closing(HTTPConnection(server.url.removeprefix("http://"), timeout=PATIENCE)) as connection:
        connection.request("POST", "/v1/agui", b" " * 4_000_000, headers)
        assert connection.getresponse().status == 503


def test_a_turn_that_fails_gives_its_place_back(serve):
    sam = serve([RuntimeError("down"), "Hello."], server={"max_turns": 1}).client()
    assert [say(sam, text).status_code for text in ("Hi", "", "Hi")] == [502, 422, 200]


def test_sixty_deletes_that_wait_for_their_users_turn_hold_up_nobody(serve, pool, slow):
    server = serve(slow)
    sam, ana = server.client(), server.client("ana")
    say(sam, "Hello", "old")
    turn = pool.submit(say, sam, "Wait")
    eventually(lambda: slow.waiting)
    deletes = [pool.submit(sam.delete, "/v1/threads/old") for _ in range(60)]
    eventually(lambda: len(server._server.server_state.tasks) > 60)
    assert say(ana, "Hi").status_code == sam.get("/v1/memories").status_code == 200
    assert not any(each.done() for each in deletes)
    assert sam.post("/v1/threads/t/stop").status_code == 204
    assert turn.result().status_code == 409
    assert sorted(each.result().status_code for each in deletes) == [200] + [404] * 59


def test_requests_that_wait_for_one_row_leave_connections_for_others(serve, pool, postgres_url):
    server = serve(lambda _: "Done.", database=postgres_url)
    sam, ana = server.client(), server.client("ana")
    say(sam, "Hi")
    with psycopg.connect(postgres_url) as stalled:
        stalled.execute("SELECT 1 FROM threads FOR UPDATE")
        stuck = [pool.submit(say, sam, "Hi") for _ in range(30)]
        stuck += [pool.submit(sam.patch, "/v1/threads/t", json={"title": "New"}) for _ in range(5 * _AT_ONCE)]
        eventually(lambda: len(server._server.server_state.tasks) >= 60)
        assert say(ana, "Hi").status_code == ana.get("/v1/threads").status_code == 200
        assert server.assistant._db.dialect.engine.pool.checkedout() < 10
        assert not any(each.done() for each in stuck)
    assert {each.result().status_code for each in stuck} <= {200, 409}


def workers_of(server):
    listed = subprocess.check_output(["ps", "-A", "-ww", "-o", "pid=,ppid=,args="], text=True)
    return {int(pid) for pid in re.findall(rf"(?m)^ *(\d+) +{server.process.pid} .*spawn_main", listed)}


def is_listening(server):
    try:
        return httpx.get(f"{server.url}/healthz", timeout=PATIENCE, verify=False).is_success
    except httpx.TransportError:
        return False


@pytest.mark.parametrize(("on_postgres", "ending"), [(False, signal.SIGTERM), (True, signal.SIGKILL)])
def test_workers_share_the_work_are_replaced_and_end_with_their_parent(
    on_postgres, ending, request, open_assistant, home, tmp_path
):
    url = request.getfixturevalue("postgres_url") if on_postgres else ""
    assistant = open_assistant(database=url)
    token, _ = assistant.admin.create_token("sam", groups=["ops"])
    (tmp_path / "keepwell.toml").write_text(
        f'embedder = "none"\ndatabase = "{url}"\n[server]\nadmin_groups = ["ops"]'
    )
    with (
        ServerProcess(tmp_path, "serve", "--port", 0, "--home", home, "--workers", 2) as server,
        http_client(server.url, token, limits=httpx.Limits(max_keepalive_connections=0)) as sam,
    ):
        first, second = workers_of(server)
        for paused, text in ((first, "I prefer window seats."), (second, "Which seats do I like?")):
            with assistant._db.write():  # So that it is not stopped with SQLite's write lock.
                os.kill(paused, signal.SIGSTOP)
            try:
                reply = say(sam, text).json()
            finally:
                os.kill(paused, signal.SIGCONT)
        assert "window" in reply["text"]
        assert 'keepwell_turns_total{outcome="answered"} 2.0' in sam.get("/metrics").text

        if not on_postgres:
            os.kill(first, signal.SIGKILL)
            eventually(lambda: len(workers_of(server) - {first}) == 2)
            assert say(sam, "Hello").status_code == 200
        server.process.send_signal(ending)
        assert server.process.wait(PATIENCE) == (0 if ending == signal.SIGTERM else -ending)
        eventually(lambda: not is_listening(server))


def test_the_workers_of_a_killed_parent_remove_its_metrics_folder(home, tmp_path):
    (tmp_path / "keepwell.toml").write_text('embedder = "none"')
    command = ("serve", "--port", 0, "--home", home, "--workers", 2)
    with ServerProcess(tmp_path, *command, env={**os.environ, "TMPDIR": str(tmp_path)}) as server:
        [folder] = tmp_path.glob("keepwell-metrics-*")
        server.process.kill()
        eventually(lambda: not folder.exists())
