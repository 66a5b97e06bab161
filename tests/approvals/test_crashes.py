"""Real processes, killed with SIGKILL at each step. Nothing in the product knows that it is being tested."""

import os
import signal
from itertools import chain, count

import pytest
from langchain_core.messages import ToolMessage

from keepwell import AlreadyDecided
from keepwell.testing import ScriptedModel, call
from tests.support.mail import MailServer
from tests.support.proofs import (
    PATIENCE,
    act_until,
    assert_every_call_answered,
    bodies,
    mailing_model,
    outcome,
    processes,
    wait_until,
)


class Scene:
    """A mail server, an assistant that survives, and processes on the same database that do not."""

    def __init__(self, server, settings, open_assistant):
        self.server, self.settings, self.model = server, settings, mailing_model()
        self.assistant = open_assistant(model=self.model, **settings)
        self.sam = self.assistant.user("sam")
        self.children = []

    def start(self, step, *method, user="sam", settings=None, **keywords):
        arguments = (step, self.settings | (settings or {}), user, *method)
        self.children.append(processes.Process(target=act_until, args=arguments, kwargs=keywords))
        self.server.on = {step: lambda connection: os.kill(self.children[-1].pid, signal.SIGKILL)}
        self.children[-1].start()
        return self.children[-1]

    def run(self, step, *method, **options):
        """Whether the process was killed before it could finish."""
        child = self.start(step, *method, **options)
        child.join(PATIENCE)
        self.server.on = {}
        assert child.exitcode in (0, -signal.SIGKILL)
        return child.exitcode != 0

    def wait_for_the_lease(self, user):
        wait_until(lambda: not user.threads.get("chat").busy)

    def go_on(self, user):
        """The thread's next turn, and the tool results that the model is given in it."""
        self.wait_for_the_lease(user)
        reply = user.send("What happened?", "chat")
        assert (reply.text, reply.pending) == ("Right.", [])
        request = self.model.requests[-1]
        assert_every_call_answered(request)
        return reply, [message.text for message in request if isinstance(message, ToolMessage)]


@pytest.fixture
def scene(tmp_path, home, database_url, open_assistant):
    with MailServer(tmp_path) as server:
        settings = {"home": home, "database": database_url, "embedder": "none", "dry_run": False}
        scene = Scene(server, settings | {"smtp": server.settings}, open_assistant)
        yield scene
        for child in scene.children:
            child.kill()


TOLD = {"failed": "Error:", "unknown": "Unknown:", "done": "Sent to", "expired": "Expired:"}
# Where an approving process is killed, the status that this leaves, and how many messages went.
STEPS = [
    ("before the gate", "failed", 0),
    ("RCPT", "unknown", 0),
    ("DATA", "unknown", 1),  # The mail server has accepted the message.
    ("QUIT", "unknown", 1),
    ("after the gate", "done", 1),
    ("in the model", "done", 1),
    ("after the model", "done", 1),
    ("after the agent", "done", 1),
    ("after the reply", "done", 1),
]


def test_killed_at_each_step_from_decision_to_reply(scene):
    # All are killed first, so that their leases run out together.
    for step, _, _ in STEPS:
        [action] = scene.assistant.user(step).send(f"Send {step.replace(' ', '-')}", "chat").pending
        assert scene.run(step, "approve", action.id, user=step)

    for step, status, sent in STEPS:
        user = scene.assistant.user(step)
        scene.wait_for_the_lease(user)
        [action] = user.actions.list()
        assert (action.status, action.decided_by) == (status, step)
        with pytest.raises(AlreadyDecided):
            user.approve(action.id)
        reply, [result] = scene.go_on(user)
        assert result.startswith(TOLD[status]), step
        assert any("not known whether" in each for each in reply.notices) == (status == "unknown"), step
        assert bodies(scene.server).count(action.args["body"]) == sent, step


def test_killed_before_each_commit(scene):
    """The steps above are those we thought of. These are all the states that the database can be left in."""
    users = []
    for commit in count(1):
        users.append(scene.assistant.user(f"user-{commit}"))
        [action] = users[-1].send(f"Send note-{commit}", "chat").pending
        if not scene.run(commit, "approve", action.id, user=users[-1].id):
            break

    seen = set()
    for user in users:
        scene.wait_for_the_lease(user)
        [action] = user.actions.list()
        seen.add(action.status)
        sent = bodies(scene.server).count(action.args["body"])
        assert sent in {"pending": [0], "failed": [0], "unknown": [0, 1], "done": [1]}[action.status]
        if action.status == "pending":
            user.approve(action.id)
            sent, action = 1, user.actions.get(action.id)
        _, [result] = scene.go_on(user)
        assert result.startswith(TOLD[action.status])
        assert bodies(scene.server).count(action.args["body"]) == sent
    assert seen == {"pending", "failed", "unknown", "done"}


def test_an_unknown_action_is_resolved_and_the_thread_sends_again(scene):
    [action] = scene.sam.send("Send first", "chat").pending
    assert scene.run("DATA", "approve", action.id, action.args | {"body": "edited"})
    _, [result] = scene.go_on(scene.sam)
    assert "edited" in result and "Unknown:" in result

    assert scene.sam.actions.resolve(action.id, happened=True).status == "done"
    reply, [result] = scene.go_on(scene.sam)
    assert "it happened" in result and not reply.notices

    scene.sam.approve(scene.sam.send("Send second", "chat").pending[0].id)
    assert bodies(scene.server) == ["edited", "second"]


def test_killed_while_proposing(scene):
    for step in ("in the model", "before the gate", "in on_pending"):
        assert scene.run(step, "send", "Send note", "chat", user=step)
    for step in ("in the model", "before the gate"):
        scene.go_on(scene.assistant.user(step))
        assert scene.assistant.user(step).actions.list() == []
    assert bodies(scene.server) == []

    survivor = scene.assistant.user("in on_pending")
    [action] = survivor.actions.list("pending")
    assert survivor.approve(action.id).text == "Right."
    assert bodies(scene.server) == ["note"]


def test_a_rejection_outlives_its_process(scene):
    [action] = scene.sam.send("Send note", "chat").pending
    assert scene.run("before the gate", "reject", action.id, "Wrong Ana")
    _, [result] = scene.go_on(scene.sam)
    assert result.startswith("Rejected:") and "Wrong Ana" in result
    assert bodies(scene.server) == []


@pytest.mark.parametrize("step", ["DATA", "after the gate"])
def test_the_second_action_of_a_killed_turn_runs_without_the_first_running_again(scene, step):
    first, second = scene.sam.send("Send one two", "chat").pending
    assert scene.run(step, "approve", first.id)
    scene.wait_for_the_lease(scene.sam)
    assert scene.sam.approve(second.id).text == "Right."
    _, results = scene.go_on(scene.sam)
    assert len(results) == 2
    assert bodies(scene.server) == ["one", "two"]


@pytest.mark.parametrize("step", ["DATA", "after the gate"])
def test_a_killed_job_that_is_run_again_does_not_repeat_its_unattended_send(scene, open_assistant, step):
    unattended = {"unattended": {"send_message": True}}
    assert scene.run(step, "send", "Send digest", "chat", idempotency_key="night-1", settings=unattended)
    scene.wait_for_the_lease(scene.sam)
    # The worst model: it asks for the send again, whatever it is told.
    stubborn = ScriptedModel([call("send_message", to="ana@example.com", body="digest"), "Right."])
    job = open_assistant(model=stubborn, **scene.settings, **unattended)
    reply = job.user("sam").send("Send digest", "chat", idempotency_key="night-1")
    assert [each.name for each in reply.tool_calls] == ["send_message"]
    assert bodies(scene.server) == ["digest"]


def test_a_process_that_stalled_past_its_lease_sends_nothing_when_it_wakes(scene):
    [action] = scene.sam.send("Send late", "chat").pending
    child = scene.start("before the gate", "approve", action.id, sign=signal.SIGSTOP)
    wait_until(lambda: scene.sam.actions.get(action.id).status == "failed")
    scene.go_on(scene.sam)
    transcript = scene.sam.threads.messages("chat")

    os.kill(child.pid, signal.SIGCONT)
    child.join(PATIENCE)
    assert child.exitcode == 0
    assert bodies(scene.server) == []
    assert scene.sam.actions.get(action.id).status == "failed"
    assert scene.sam.threads.messages("chat") == transcript


BY_FAY = {"approvals": [{"tool": "send_message", "approvers": ["user:fay"]}]}


def test_an_approver_killed_at_each_step_and_before_each_commit(scene, open_assistant):
    replica = open_assistant(model=scene.model, threads={"lease_seconds": 1}, **scene.settings, **BY_FAY)
    # On a slow machine, its background sweep would run what a kill left before the test could look.
    replica._upkeep.close()
    users = []
    for step in chain(("before the gate", "RCPT", "DATA", "after the gate"), count(1)):
        users.append(replica.user(f"user-{len(users)}"))
        [action] = users[-1].send(f"Send {users[-1].id}", "chat").pending
        users[-1].approve(action.id)
        if not scene.run(step, "approve", action.id, user="fay", settings=BY_FAY):
            break

    wait_until(lambda: not replica.admin.actions(status="running"))
    left = {action.user_id: action for action in replica.admin.actions()}
    assert {action.status for action in left.values()} == {"submitted", "approved", "unknown", "done"}
    for action in left.values():
        sent = bodies(scene.server).count(action.user_id)
        assert sent in {"submitted": [0], "approved": [0], "unknown": [0, 1], "done": [1]}[action.status]
        again = outcome(replica.user("fay").approve, action.id)
        assert again == ("won" if action.status == "submitted" else "AlreadyDecided")

    # What was approved and never began is run by another replica.
    wait_until(lambda: replica.upkeep() or not replica.admin.actions(status="approved"))
    for user in users:
        [action] = user.actions.list()
        assert action.status == ("unknown" if left[user.id].status == "unknown" else "done")
        assert bodies(scene.server).count(user.id) in ([1] if action.status == "done" else [0, 1])
        assert len(replica.admin.audit(action=action.id, event="started")) == 1
        assert ["approved by fay" in line.text for line in user.threads.messages("chat")].count(True) == 1


def test_a_requester_killed_before_each_commit_of_a_submission(scene, open_assistant):
    replica = open_assistant(model=scene.model, **scene.settings, **BY_FAY)
    users, seen = [], set()
    for commit in count(1):
        users.append(replica.user(f"user-{commit}"))
        [action] = users[-1].send(f"Send note-{commit}", "chat").pending
        if not scene.run(commit, "approve", action.id, user=users[-1].id, settings=BY_FAY):
            break

    assert bodies(scene.server) == []
    for user in users:
        scene.wait_for_the_lease(user)
        [action] = user.actions.list()
        seen.add(action.status)
        if action.status == "pending":
            user.approve(action.id)
        _, [result] = scene.go_on(user)
        assert result.startswith("Submitted:")
        replica.user("fay").approve(action.id)
        assert bodies(scene.server).count(action.args["body"]) == 1
    assert seen == {"pending", "submitted"}
