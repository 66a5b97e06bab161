"""Sends the notices that the ledger has queued, by email and webhook, until each has gone.

A notice is worded when it is sent, so the outbox holds no text. It is sent at least once: a receiver drops
a repeat by its id.
"""

import json
import logging
import threading
from datetime import datetime, timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from pydantic_core import to_jsonable_python
from sqlalchemy import Connection, delete, func, select, update

from keepwell.approvals import approvers, ledger, wording
from keepwell.errors import ConfigError, KeepwellError, ToolError
from keepwell.settings import Settings, WebhookSettings
from keepwell.storage import people
from keepwell.storage.database import Database
from keepwell.storage.rows import ActionRow, Need, fetch, select_rows
from keepwell.storage.schema import actions, now, outbox

if TYPE_CHECKING:
    import httpx

log = logging.getLogger(__name__)

WEBHOOK = "webhook"
# In seconds, after each failure: about three days in all. Then the notice is set aside.
RETRIES = (5, 60, 300, 1_800, 7_200, 18_000, 36_000, 50_400, 72_000, 86_400)
# Longer than a try can take, so that no other replica sends the notice meanwhile.
_SENDING = timedelta(minutes=5)
_POLL_SECONDS = 5
_CLOSING_SECONDS = 30
_SUBJECTS = {
    "submitted": "Approval needed",
    "edited": "Confirm a change",
    "decided": "Decided",
    "withdrawn": "Withdrawn",
    "expired": "Expired",
    "unknown": "Check the outcome",
}
_SENT = ("id", "tool", "args", "status", "user_id", "note", "approvers", "approved_by", "decided_by")
_SENT_TOO = ("edited_by", "reason", "revision", "dry_run", "expires_at")


class Notice(NamedTuple):
    id: str
    action_id: str
    event: str
    recipient: str
    attempts: int
    created_at: datetime


class Outbox:
    def __init__(self, db: Database, settings: Settings) -> None:
        self._db = db
        self._settings = settings
        self._smtp = settings.smtp if settings.actions.notify else None
        self._webhook = settings.webhook if settings.actions.notify else None
        self._woken, self._closed = threading.Event(), False
        self._starting = threading.Lock()
        self._worker: threading.Thread | None = None
        if settings.webhook:
            _signer(settings.webhook)
        for address in (address for rule in settings.approvals for address in rule.notify):
            if not settings.smtp:
                raise ConfigError("An approval rule has 'notify', but no mail server is set up. Add [smtp].")
            try:
                self._address(address)
            except ValueError as error:
                raise ConfigError(f"An approval rule cannot notify {address!r}: {error}.") from None

    def recipients(self, requester: str, needs: list[Need]) -> dict[str, list[str]]:
        """By event. People are given as `user:ID`, and their address is looked up when a notice goes."""
        asked = [name for need in needs for name in need["approvers"] if name.startswith("user:")]
        asked += [address for need in needs for address in need["notify"]]
        them, mine = (list(dict.fromkeys(asked)), [f"user:{requester}"]) if self._smtp else ([], [])
        mail = {"submitted": them, "withdrawn": them, "edited": mine, "decided": mine}
        hook = [WEBHOOK] if self._webhook else []
        return {event: mail.get(event, mine + them) + hook for event in _SUBJECTS}

    def wake(self) -> None:
        """Send in the background, from now on. A slow receiver holds up nothing else."""
        if not (self._settings.approvals and (self._smtp or self._webhook)):
            return
        with self._starting:
            if self._worker is None and not self._closed:
                self._worker = threading.Thread(target=self._work, name="keepwell-outbox", daemon=True)
                self._worker.start()
        self._woken.set()

    def close(self) -> None:
        """A short-lived process still makes a first try before it ends."""
        with self._starting:
            self._closed = True
        self._woken.set()
        if self._worker:
            self._worker.join(_CLOSING_SECONDS)

    def _work(self) -> None:
        while True:
            self._woken.wait(_POLL_SECONDS)
            self._woken.clear()
            last = self._closed
            try:
                self.send_due()
            except KeepwellError as error:
                log.warning("Notices are put off: %s", error)
            if last:
                return

    def send_due(self, retry_all: bool = False) -> None:
        if not (self._smtp or self._webhook):
            return
        if retry_all:
            with self._db.write() as connection:
                connection.execute(update(outbox).where(outbox.c.due_at.is_(None)).values(due_at=now()))
        ours = [outbox.c.recipient == WEBHOOK] if not self._smtp else []
        ours += [outbox.c.recipient != WEBHOOK] if not self._webhook else []
        due = select_rows(Notice, outbox).where(outbox.c.due_at <= now(), *ours)
        with self._db.read() as connection:
            notices = fetch(connection, Notice, due.order_by(outbox.c.created_at))
        for notice in notices:
            self._try(notice)

    def _try(self, notice: Notice) -> None:
        this = outbox.c.id == notice.id
        claim = update(outbox).where(this, outbox.c.attempts == notice.attempts, outbox.c.due_at <= now())
        with self._db.write() as connection:
            taken = claim.values(attempts=notice.attempts + 1, due_at=now() + _SENDING)
            if not connection.execute(taken).rowcount:
                return
            [action] = ledger.where(connection, actions.c.id == notice.action_id)
        try:
            (self._post if notice.recipient == WEBHOOK else self._mail)(notice, action)
        except Exception as error:  # noqa: BLE001 - one receiver's trouble must not stop the other notices
            cause = error if isinstance(error, _Refusal) else type(error).__name__
            log.warning("A notice of the action %s was not sent (%s).", action.id, cause)
            pause = RETRIES[notice.attempts] if notice.attempts < len(RETRIES) else None
            with self._db.write() as connection:
                again = None if pause is None else now() + timedelta(seconds=pause)
                connection.execute(update(outbox).where(this).values(due_at=again))
        else:
            with self._db.write() as connection:
                connection.execute(delete(outbox).where(this))

    def _link(self, action: ActionRow) -> str | None:
        """The page shows the card after sign-in. The link holds no secret, and opening it decides nothing."""
        page = self._settings.server.public_url
        return page and f"{page.rstrip('/')}/#action={action.id}"

    @cached_property
    def _http(self) -> "httpx.Client":
        import httpx

        return httpx.Client(limits=httpx.Limits(max_keepalive_connections=0))

    def _post(self, notice: Notice, action: ActionRow) -> None:
        hook = self._webhook
        assert hook
        shown = ledger.to_action(approvers.without_conversation(action))
        data = {name: getattr(shown, name) for name in (*_SENT, *_SENT_TOO)} | {"link": self._link(action)}
        event = {"type": f"action.{notice.event}", "timestamp": notice.created_at, "data": data}
        body, at = json.dumps(to_jsonable_python(event)), now()
        headers = {
            "content-type": "application/json",
            "webhook-id": notice.id,
            "webhook-timestamp": str(int(at.timestamp())),
            "webhook-signature": _signer(hook).sign(notice.id, at, body),
        }
        with self._http.stream(
            "POST", hook.url, content=body, headers=headers, timeout=hook.timeout
        ) as response:
            if not response.is_success:
                raise _Refusal(f"the webhook answered {response.status_code}")

    def _mail(self, notice: Notice, action: ActionRow) -> None:
        from keepwell.tools.builtin.smtp import Mailer

        assert self._smtp
        overtaken = {"submitted": "submitted", "edited": "pending"}.get(notice.event, action.status)
        if overtaken != action.status or not (to := self._address_of(notice.recipient)):
            return
        link = self._link(action)
        lines = [
            # A tool's result stays behind sign-in.
            f"The request by {action.user_id} to run {action.tool} "
            + wording.outcome(action._replace(result="")).strip(),
            f"Open it: {link}" if link else f"See it with: keepwell actions show {action.id}",
            f"Arguments: {wording.arguments(action)}",
            *([f"Note: {json.dumps(action.note, ensure_ascii=False)}"] if action.note else []),
        ]
        subject = f"{_SUBJECTS[notice.event]}: {action.tool} for {' '.join(action.user_id.split())}"
        try:
            Mailer(self._smtp).send(to, subject, "\n\n".join(lines) + "\n", key=notice.id)
        except ToolError as error:
            raise _Refusal("the mail server did not take it; run `keepwell doctor`") from error

    def _address_of(self, recipient: str) -> str | None:
        if not recipient.startswith("user:"):
            return self._address(recipient)
        with self._db.read() as connection:
            person = people.get(connection, recipient.removeprefix("user:"))
        for candidate in (person.id, person.email or ""):
            try:
                return self._address(candidate)
            except ValueError:
                continue
        return None

    def _address(self, text: str) -> str:
        from keepwell.tools.builtin.mail import allowed_recipient

        assert self._settings.smtp
        return allowed_recipient(text, self._settings.smtp)


class _Refusal(Exception):
    """A failure whose words are fit for the log."""


def set_aside(connection: Connection) -> int:
    return connection.execute(select(func.count()).where(outbox.c.due_at.is_(None))).scalar_one()


def _signer(settings: WebhookSettings) -> Any:
    from base64 import b64decode

    from standardwebhooks import Webhook

    try:
        key = b64decode(settings.secret.get_secret_value().removeprefix("whsec_"), validate=True)
    except ValueError:
        key = b""
    if len(key) < 24:
        raise ConfigError(
            "The setting 'webhook.secret' must be at least 24 random bytes in base64, with or without "
            "whsec_ before them. Make one with: openssl rand -base64 32"
        )
    return Webhook(key)
