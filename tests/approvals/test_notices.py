"""Email and webhooks, against real servers on loopback."""

import base64
import hmac
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from sqlalchemy import func, select, update

from keepwell import ConfigError, Person, StorageError
from keepwell.approvals.outbox import RETRIES
from keepwell.storage import people
from keepwell.storage.schema import actions, now, outbox
from tests.support.checks import eventually, places_holding
from tests.support.desk import FINANCE
from tests.support.mail import MailServer

KEY = bytes(range(32))


class Receiver(BaseHTTPRequestHandler):
    """Verifies as the Standard Webhooks specification says, without its library."""

    def do_POST(self):
        body, id = self.rfile.read(int(self.headers["content-length"])), self.headers["webhook-id"]
        signed = f"{id}.{self.headers['webhook-timestamp']}.".encode() + body
        wanted = "v1," + base64.b64encode(hmac.digest(KEY, signed, "sha256")).decode()
        fresh = abs(now().timestamp() - int(self.headers["webhook-timestamp"])) < 300
        status = self.server.status if fresh and self.headers["webhook-signature"] == wanted else 401
        self.server.tries.append(id)
        if status == 204:
            self.server.events.append(json.loads(body))
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def hook():
    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.status, server.tries, server.events = 204, [], []
        secret = f"whsec_{base64.b64encode(KEY).decode()}"
        server.settings = {"url": f"http://127.0.0.1:{server.server_port}/", "secret": secret}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def mail(tmp_path):
    with MailServer(tmp_path) as server:
        yield server


def unsent(desk):
    with desk.assistant._db.read() as connection:
        return connection.scalar(select(func.count()).select_from(outbox))


def change(desk, statement):
    with desk.assistant._db.write() as connection:
        connection.execute(statement)


def test_each_event_reaches_the_people_that_it_concerns(desk, mail, hook):
    rule = FINANCE | {"approvers": ["group:finance", "user:lena"], "notify": ["finance@example.com"]}
    desk.open(
        rule, smtp=mail.settings, webhook=hook.settings, server={"public_url": "https://desk.example.com/"}
    )
    people.save(desk.assistant._db, Person(id="lena", email="lena@example.com"))
    sam, approvers = desk.assistant.user("sam@example.com"), ["finance@example.com", "lena@example.com"]
    told = []

    def expect(event, *addresses):
        eventually(lambda: not unsent(desk))
        assert [each["type"] for each in hook.events] == [f"action.{event}"]
        assert sorted(message["To"] for message in mail.messages) == list(addresses)
        told[:] = hook.events.pop()["data"], mail.messages[0].get_content()
        mail.envelopes.clear()

    id = desk.submit(user=sam, thread="my divorce", note="Urgent\r\nBcc: eve@example.com")
    expect("submitted", *approvers)
    link = f"https://desk.example.com/#action={id}"
    assert (told[0]["link"], told[0]["args"]["amount"]) == (link, 600) and link in told[1]
    assert "divorce" not in str(told) and "\nBcc" not in told[1]
    desk.fay.approve(id, {"amount": 550, "why": "chair"})
    expect("edited", sam.id)
    sam.approve(id)
    expect("submitted", *approvers)
    desk.fay.approve(id)
    expect("decided", sam.id)
    assert told[0]["status"] == "done" and "is done" in told[1] and "Paid" not in str(told)

    for end, event, addresses in [
        (lambda id: desk.fay.reject(id), "decided", [sam.id]),
        (lambda id: sam.reject(id), "withdrawn", approvers),
        (lambda id: desk.fay.approve(id), "unknown", [*approvers, sam.id]),
        (
            lambda id: (change(desk, update(actions).values(expires_at=now())), desk.assistant.upkeep()),
            "expired",
            [*approvers, sam.id],
        ),
    ]:
        desk.fault = lambda: 1 / 0
        id = desk.submit(user=sam)
        expect("submitted", *approvers)
        end(id)
        expect(event, *addresses)


def test_a_notice_outlasts_a_failing_receiver_and_a_restart_and_goes_once_from_two_replicas(
    desk_on_both, mail, hook
):
    settings = {"smtp": mail.settings, "webhook": hook.settings}
    rule = FINANCE | {"notify": ["finance@example.com"]}
    hook.status, mail.replies = 500, {"RCPT": "451 Try later"}
    desk = desk_on_both.open(rule, **settings)
    desk.submit()
    desk.assistant.close()
    assert hook.tries and not hook.events and not mail.messages

    hook.status, mail.replies = 204, {}
    replicas = [desk.open(rule, **settings).assistant for _ in range(2)]
    change(desk, update(outbox).values(due_at=now()))
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda replica: replica.upkeep(), replicas))
    assert (len(hook.events), len(set(hook.tries)), len(mail.messages), unsent(desk)) == (1, 1, 1, 0)


def test_a_notice_that_keeps_failing_is_set_aside_and_reported(desk, hook):
    hook.status = 302
    desk.open(webhook=hook.settings).submit()
    desk.assistant.close()
    desk.open(webhook=hook.settings)
    change(desk, update(outbox).values(attempts=len(RETRIES), due_at=now()))
    desk.assistant.upkeep()
    with pytest.raises(StorageError, match="set aside"):
        desk.assistant.admin.check_database()
    hook.status = 204
    desk.assistant.upkeep()
    assert len(hook.events) == 1 and desk.assistant.admin.check_database()


def test_with_no_rule_nobody_is_told(desk, mail, hook):
    desk.open(approvals=[], smtp=mail.settings, webhook=hook.settings)
    desk.fault = lambda: 1 / 0
    assert desk.status(desk.submit(user=desk.assistant.user("sam@example.com"))) == "unknown"
    desk.assistant.upkeep()
    assert (hook.tries, mail.messages) == ([], [])


def test_mail_keeps_to_the_allowed_domains(desk, mail):
    smtp = mail.settings | {"allowed_domains": ["example.com"]}
    with pytest.raises(ConfigError, match="only to addresses at"):
        desk.open(FINANCE | {"notify": ["finance@example.org"]}, smtp=smtp)
    desk.open(
        FINANCE | {"approvers": ["user:a@example.org", "user:b@example.com", "user:c"]}, smtp=smtp
    ).submit()
    eventually(lambda: not unsent(desk))
    assert [message["To"] for message in mail.messages] == ["b@example.com"]


def test_a_weak_secret_is_refused(desk, hook):
    with pytest.raises(ConfigError, match="24 random bytes"):
        desk.open(webhook=hook.settings | {"secret": "hunter2"})


@pytest.mark.parametrize("how", ["forget", "forget with the thread gone", "erase"])
def test_forgetting_or_erasure_withdraws_a_request_and_its_unsent_notices(desk_on_both, hook, how):
    hook.status = 500
    desk = desk_on_both.open(webhook=hook.settings)
    memory = desk.sam.memory.save("Lives in Zanzibarton")
    id, other = (
        desk.submit("Refund 600 moving to Zanzibarton"),
        desk.submit("Refund 700 for a desk", thread="b"),
    )
    if "gone" in how:
        desk.sam.threads.delete("chat")
    assert unsent(desk) == 2
    desk.sam.erase() if how == "erase" else desk.sam.memory.forget(memory.id)
    left = [] if how == "erase" else [other]
    assert [action.id for action in desk.fay.actions.inbox()] == left and unsent(desk) == len(left)
    assert desk.assistant.admin.audit(action=id)[-1].event == "withdrawn"
    assert places_holding(desk.assistant, "Zanzibarton") == []
