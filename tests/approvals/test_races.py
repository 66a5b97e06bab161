"""Decisions that race, in threads of one assistant and in processes that share only the database."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.mail import MailServer
from tests.support.proofs import (
    PATIENCE,
    assert_every_call_answered,
    bodies,
    mailing_model,
    outcome,
    processes,
    race,
)

RIVALS = 3
ROUNDS = 9


@pytest.fixture
def server(tmp_path):
    with MailServer(tmp_path) as server:
        yield server


@pytest.fixture
def settings(server, home, database_url):
    shared = {"home": home, "database": database_url, "embedder": "none", "threads": {"lease_seconds": 60}}
    return shared | {"dry_run": False, "smtp": server.settings}


@pytest.fixture
def sam(open_assistant, settings):
    model = mailing_model()
    yield open_assistant(model=model, **settings).user("sam")
    for request in model.requests:
        assert_every_call_answered(request)


@pytest.fixture(params=["threads", "processes"])
def at_once(request, sam, settings):
    """Makes RIVALS calls as sam at one moment, and gives how each went."""
    if request.param == "threads":
        barrier = threading.Barrier(RIVALS, timeout=PATIENCE)

        def attempt(call):
            barrier.wait()
            return outcome(getattr(sam, call[0]), *call[1:])

        with ThreadPoolExecutor(RIVALS) as pool:
            yield lambda calls: list(pool.map(attempt, calls))
        return

    barrier = processes.Barrier(RIVALS)
    ours, theirs = zip(*(processes.Pipe() for _ in range(RIVALS)), strict=True)
    rivals = [processes.Process(target=race, args=(settings, barrier, pipe)) for pipe in theirs]
    for rival, pipe in zip(rivals, theirs, strict=True):
        rival.start()
        pipe.close()

    def run(calls):
        for pipe, call in zip(ours, calls, strict=True):
            pipe.send(call)
        return [pipe.recv() for pipe in ours]

    yield run
    for rival in rivals:
        rival.kill()
        rival.join()


def turned(items, by):
    """The last to reach a barrier tends to win, so each takes a turn at being last."""
    return items[by % len(items) :] + items[: by % len(items)]


def test_of_racing_decisions_one_wins_and_only_its_arguments_run(sam, at_once, server):
    expected = []
    for number in range(ROUNDS):
        [action] = sam.send(f"Send note-{number}", "chat").pending
        approve = (("approve", action.id), "done", [f"note-{number}"])
        edit = (("approve", action.id, action.args | {"body": f"edit-{number}"}), "done", [f"edit-{number}"])
        reject = (("reject", action.id), "rejected", [])
        rivals = turned([approve, edit, reject], number // 2) if number % 2 else [approve] * RIVALS
        outcomes = at_once([call for call, _, _ in rivals])

        assert sorted(outcomes) == ["AlreadyDecided", "AlreadyDecided", "won"]
        _, status, sent = rivals[outcomes.index("won")]
        expected += sent
        assert sam.actions.get(action.id).status == status
        assert bodies(server) == expected
    assert [message.role for message in sam.threads.messages("chat")] == ["user", "assistant"] * ROUNDS


def test_an_approval_that_races_a_new_message_either_runs_or_is_closed(sam, at_once, server):
    for number in range(ROUNDS):
        [action] = sam.send(f"Send note-{number}", "chat").pending
        calls = turned(
            [("approve", action.id), ("send", "Never mind", "chat"), ("approve", action.id)], number
        )
        outcomes = at_once(calls)

        approvals = sorted(how for call, how in zip(calls, outcomes, strict=True) if call[0] == "approve")
        assert approvals in (["AlreadyDecided", "won"], ["AlreadyDecided"] * 2)
        assert set(outcomes) <= {"won", "AlreadyDecided", "Busy"}
        assert sam.actions.get(action.id).status == ("done" if "won" in approvals else "expired")
        assert bodies(server).count(f"note-{number}") == approvals.count("won")


def test_racing_approvals_of_one_turns_actions_run_each_once(sam, at_once, server):
    for number in range(ROUNDS // 3):
        notes = [f"{letter}-{number}" for letter in "abc"]
        actions = sam.send(f"Send {' '.join(notes)}", "chat").pending
        outcomes = at_once([("approve", action.id) for action in actions])

        assert "won" in outcomes
        for action, how in zip(actions, outcomes, strict=True):
            # A thread takes one decision at a time. The others still wait, and can be made again.
            assert (how, sam.actions.get(action.id).status) in [("won", "done"), ("Busy", "pending")]
            if how == "Busy":
                sam.approve(action.id)
        assert sorted(bodies(server)[3 * number :]) == notes
        assert sam.threads.messages("chat")[-1].text == "Noted."
