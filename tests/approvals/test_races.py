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
    method_of,
    outcome,
    processes,
    race,
)

RIVALS = 3
ROUNDS = 9
APPROVERS = ["user:fay", "user:finn", "user:flo"]


@pytest.fixture
def server(tmp_path):
    with MailServer(tmp_path) as server:
        yield server


@pytest.fixture
def settings(server, home, database_url):
    shared = {"home": home, "database": database_url, "embedder": "none", "threads": {"lease_seconds": 60}}
    rules = [
        {"tool": "send_message", "when": {"body": {"in": bodies}}, "approvers": APPROVERS, "count": count}
        for count, bodies in ((1, ["one"]), (2, ["two", "edited"]))
    ]
    return shared | {"dry_run": False, "smtp": server.settings, "approvals": rules}


@pytest.fixture
def assistant(open_assistant, settings):
    model = mailing_model()
    yield open_assistant(model=model, **settings)
    for request in model.requests:
        assert_every_call_answered(request)


@pytest.fixture
def sam(assistant):
    return assistant.user("sam")


@pytest.fixture(params=["threads", "processes"])
def at_once(request, assistant, settings):
    """Makes RIVALS calls at one moment, and gives how each went."""
    if request.param == "threads":
        barrier = threading.Barrier(RIVALS, timeout=PATIENCE)

        def attempt(call):
            barrier.wait()
            return outcome(method_of(assistant, call[0]), *call[1:])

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
        assert sam.threads.messages("chat")[-1].text == "Right."


def test_approvers_that_race_each_other_a_withdrawal_or_an_edit(assistant, sam, at_once, server):
    def submitted(body):
        [action] = sam.send(f"Send {body}", "chat").pending
        sam.approve(action.id)
        server.envelopes.clear()
        return action

    def race(number, *calls):
        calls = turned(list(calls), number)
        outcomes = at_once(calls)
        assert set(outcomes) <= {"won", "AlreadyDecided"}
        return sorted(call[0] for call, how in zip(calls, outcomes, strict=True) if how == "won")

    for number in range(RIVALS):
        for body, needed in (("one", 1), ("two", 2)):
            id = submitted(body).id
            winners = race(number, ("fay.approve", id), ("finn.approve", id), ("flo.approve", id))
            assert (len(winners), bodies(server)) == (needed, [body])

        id = submitted("two").id
        assert race(number, *[("fay.approve", id)] * RIVALS) == ["fay.approve"]
        assert (sam.actions.get(id).status, bodies(server)) == ("submitted", [])

        [winner] = race(number, ("finn.approve", id), ("reject", id), ("flo.reject", id))
        ending = ("done", ["two"]) if winner == "finn.approve" else ("rejected", [])
        assert (sam.actions.get(id).status, bodies(server)) == ending

        for editor in ("flo.approve", "approve"):
            id, edit = (action := submitted("two")).id, action.args | {"body": "edited"}
            assistant.user("fay").approve(id)
            outcomes = at_once(
                turned([("finn.approve", id), (editor, id, edit), ("fay.approve", id)], number)
            )
            after = sam.actions.get(id)
            assert outcomes.count("won") == 1
            if after.status == "done":
                assert (after.approved_by, bodies(server)) == (["fay", "finn"], ["two"])
            else:
                assert (after.args, after.approved_by, bodies(server)) == (edit, [], [])
