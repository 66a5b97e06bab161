"""A second person's decision from the terminal, over REST and AG-UI, and in an eval."""

import csv
import json
from pathlib import Path

import pytest

from keepwell.evals import load_cases, run_case
from tests.support.desk import FINANCE
from tests.support.mail import MailServer
from tests.support.server import RunningServer

RULE = '[[approvals]]\ntool = "send_message"\napprovers = ["group:legal"]\n'


def test_the_terminal_submits_lists_decides_and_exports_the_audit(keepwell):
    Path("keepwell.toml").write_text(RULE)
    id = keepwell("ask", "Email ana@example.com saying hello", "--json").json["pending"][0]["id"]
    sent = keepwell("actions", "approve", id, "--note", "Urgent")
    assert "sent for approval by the group legal" in sent.out + sent.err
    assert keepwell("actions", "approve", id, "--group", "legal").code == 1

    lou = ("--user", "=lou", "--group", "legal")
    assert keepwell("actions", "inbox", "--user", "=lou", "--json").json == []
    assert all(word in keepwell("actions", "inbox", *lou).out for word in (id, "Urgent", "ana@example.com"))
    assert "Thread" not in keepwell("actions", "show", id, *lou).out
    reason = '=HYPERLINK("x")\n\x1b[2J\u2028né'
    assert "rejected by =lou" in keepwell("actions", "reject", id, "--reason", reason, *lou).out

    lines = keepwell("audit", "--format", "jsonl").out.splitlines()
    assert [json.loads(line)["event"] for line in lines] == ["proposed", "submitted", "rejected"]
    assert json.loads(lines[-1])["details"]["reason"] == reason
    assert "\x1b" not in keepwell("audit").out
    assert keepwell("audit", "--format", "csv", "--of", "=lou", "--output", "audit.csv").code == 0
    with Path("audit.csv").open(encoding="utf-8-sig", newline="") as file:
        [row] = csv.DictReader(file)
    assert (row["actor"], row["reason"][:3]) == ("'=lou", "'=H")
    assert json.loads(row["arguments"])["to"] == "ana@example.com"
    assert keepwell("audit", "--output", "audit.csv").code == 2
    assert "approved" in keepwell("audit", "--event", "aproved").err
    assert keepwell("audit", "--since", "2999-01-01", "--json").json == []


@pytest.fixture
def server(desk):
    with RunningServer(desk.open().assistant) as server:
        yield server


def test_over_rest(desk, server):
    sam, fay, eve = server.client("sam"), server.client("fay", groups=["finance"]), server.client("eve")
    id = desk.sam.send("Refund 600 for a chair", "chat").pending[0].id
    assert sam.post(f"/v1/actions/{id}/approve", json={"note": "Broken"}).status_code == 200
    assert sam.post(f"/v1/actions/{id}/approve").status_code == 409
    assert eve.post(f"/v1/actions/{id}/approve").status_code == 404
    [seen] = fay.get("/v1/actions/inbox").json()["items"]
    assert (seen["id"], seen["note"], seen["thread"]) == (id, "Broken", "")
    assert fay.get(f"/v1/actions/{id}/approve").status_code == 405
    assert fay.post(f"/v1/actions/{id}/approve", json={"revision": 1}).status_code == 409
    assert desk.paid == []
    assert "is done" in fay.post(f"/v1/actions/{id}/approve", json={"revision": 0}).json()["text"]
    assert desk.paid == [600]


def test_over_agui(desk, server):
    def resume(client, thread, **payload):
        entry = {"interruptId": id, "status": "resolved", "payload": payload}
        run = {
            "threadId": thread,
            "runId": "r",
            "messages": [],
            "tools": [],
            "context": [],
            "resume": [entry],
        }
        response = client.post("/v1/agui", json=run | {"state": {}, "forwardedProps": {}})
        assert response.status_code == 200, response.text
        return [json.loads(line[6:]) for line in response.text.splitlines() if line.startswith("data: ")]

    id = desk.sam.send("Refund 600 for a chair", "chat").pending[0].id
    events = resume(server.client("sam"), "chat", approved=True, note="Broken")
    assert (
        events[-1]["outcome"]["type"] == "success" and "group finance" in events[-1]["result"]["notices"][0]
    )
    assert desk.fay.actions.get(id).note == "Broken"
    events = resume(server.client("fay", groups=["finance"]), "any", approved=True, revision=0)
    assert [event["type"] for event in (events[0], events[-1])] == ["RUN_STARTED", "RUN_FINISHED"]
    assert "is done" in "".join(event.get("delta", "") for event in events)
    assert desk.paid == [600] and desk.fay.threads.list() == []

    # A client cancels open interrupts with its next message, so an approver's edit must never be one.
    desk.fay.approve(desk.submit("Refund 700 for a desk"), {"amount": 650, "why": "desk"})
    assert resume(server.client("sam"), "chat", approved=True)[-1]["outcome"]["type"] == "success"


CASE = """
name: a large refund
given: {users: {fay: {groups: %s}}}
steps:
  - say: Refund %d for a chair
  - decide: approve
    expect: {submitted: {name: refund, args: {why: for a chair}}, executed: []}
  - decide: approve
    user: fay
    expect: {submitted: [], executed: refund}
"""


@pytest.mark.parametrize(
    ("group", "amount", "red"),
    [("finance", 600, []), ("finance", 40, ["submitted", "executed"]), ("it", 600, ["decide"])],
)
def test_an_eval_decides_as_another_user_and_tells_nobody(desk, tmp_path, group, amount, red):
    (tmp_path / "case.yaml").write_text(CASE % (group, amount))
    [case] = load_cases(tmp_path / "case.yaml")
    with MailServer(tmp_path) as mail:
        settings = {"approvals": [FINANCE | {"notify": ["finance@example.com"]}], "smtp": mail.settings}
        result = run_case(case, model=desk.model, tools=[desk.refund], embedder="none", **settings)
    [attempt] = result.attempts
    assert attempt.error is None
    assert [check.check for step in attempt.steps for check in step.checks if not check.passed] == red
    assert (mail.messages, desk.paid) == ([], [])
