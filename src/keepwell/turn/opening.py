"""A turn's first transaction: take the thread, and store the message or the decision."""

from dataclasses import dataclass, field
from datetime import tzinfo
from hashlib import sha256
from typing import Any

from sqlalchemy import Connection
from sqlalchemy.exc import IntegrityError

from keepwell.approvals import ledger
from keepwell.errors import Busy, Cancelled, InvalidInput
from keepwell.forgetting.statements import FORGOTTEN
from keepwell.records import Reply, Usage
from keepwell.storage import usage
from keepwell.storage.schema import AnyRow, new_id, now
from keepwell.threads import catalog, checkpoints, transcript
from keepwell.threads.leases import Lease
from keepwell.turn.parts import Parts


@dataclass(frozen=True)
class Said:
    text: str
    thread: str | None
    private: bool
    idempotency_key: str | None
    timezone: tzinfo

    @property
    def request_id(self) -> str | None:
        return self.idempotency_key and sha256(self.idempotency_key.encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Decision:
    action_id: str
    approve: bool
    args: dict[str, Any] | None = None
    reason: str | None = None


@dataclass
class Opened:
    thread: AnyRow
    lease: Lease
    stored: checkpoints.Stored
    # Of the user's message that the turn answers.
    position: int
    # Of the transcript, by now.
    length: int
    resumed: bool = False
    # What earlier runs of this turn did.
    details: dict[str, Any] = field(default_factory=dict)
    # The position, role and text of each message that the window lacks, the new one included.
    unseen: list[tuple[int, str, str]] = field(default_factory=list)
    # Whether the last run may have left calls open, or done what its checkpoint does not show.
    unsettled: bool = False
    # The arguments that a person put in place of the model's, by message id and call id.
    edited: dict[tuple[str, str], dict[str, Any]] = field(default_factory=dict)


def open_message(parts: Parts, user_id: str, said: Said) -> Opened | Reply:
    """A `Reply` means that this message, by its idempotency key, was answered before."""
    try:
        with parts.db.write() as connection:
            earlier = (
                transcript.with_request_id(connection, user_id, said.request_id) if said.request_id else None
            )
            if earlier is None:
                return _open_new(parts, connection, user_id, said)
            return _open_again(parts, connection, said, earlier)
    except IntegrityError:
        raise Busy("A message with this idempotency key is being answered. Try again shortly.") from None


def _open_new(parts: Parts, connection: Connection, user_id: str, said: Said) -> Opened:
    usage.require_budget(connection, user_id, parts.settings.daily_tokens)
    name = new_id() if said.thread is None else said.thread
    thread = catalog.lock_or_create(parts.db, connection, user_id, name, said.private)
    opened = _take(parts, connection, thread, thread.length)
    line = {"role": "user", "text": said.text, "request_id": said.request_id}
    if parts.settings.memory.extract and not thread.private:
        line["extract_day"] = now().astimezone(said.timezone).date().isoformat()
    transcript.append(connection, thread, thread.length, [line])
    opened.unseen.append((opened.position, "user", said.text))
    opened.length += 1
    return opened


def _open_again(parts: Parts, connection: Connection, said: Said, earlier: AnyRow) -> Opened | Reply:
    # A stored message that has lost a forgotten sentence is still the same message.
    same_text = earlier.text == said.text or FORGOTTEN in earlier.text
    if not same_text or said.thread not in (None, earlier.thread):
        raise InvalidInput("This idempotency key was used for another message. Give each message its own.")
    if earlier.details and earlier.details["answered"]:
        return _stored_reply(parts, connection, earlier)
    thread = catalog.lock_or_create(parts.db, connection, earlier.user_id, earlier.thread, said.private)
    if thread.length != earlier.position + 1:
        raise Cancelled("That message's turn failed, and the thread has moved on. Send it as a new message.")
    usage.require_budget(connection, earlier.user_id, parts.settings.daily_tokens)
    opened = _take(parts, connection, thread, earlier.position)
    opened.details = earlier.details or {}
    return opened


def _take(parts: Parts, connection: Connection, thread: AnyRow, position: int) -> Opened:
    lease = parts.leases.take(connection, thread)
    stored = checkpoints.read(connection, thread.key)
    opened = Opened(thread, lease, stored, position, thread.length)
    opened.unsettled = stored.ending != "finished" or stored.through != thread.length
    if opened.unsettled:
        ledger.close_pending(connection, thread.key, "The user sent a new message instead of deciding.")
        ledger.settle_thread(connection, thread.key)
        missed = transcript.read(connection, thread.key, stored.through)
        opened.unseen = [(row.position, row.role, row.text) for row in missed]
    return opened


def _stored_reply(parts: Parts, connection: Connection, asked: AnyRow) -> Reply:
    message, details = transcript.to_message(asked), asked.details
    answer = transcript.read(connection, asked.thread_key, details["reply"], 1) if details["reply"] else []
    actions = ledger.of_turn(connection, asked.thread_key, asked.position)
    return Reply(
        text=answer[0].text if answer else "",
        thread=asked.thread,
        pending=[ledger.to_action(row) for row in actions if row.status == "pending"],
        tool_calls=message.tool_calls,
        recalled=parts.memories.with_ids(asked.user_id, details["recalled"]),
        sources=message.sources,
        usage=Usage(**details["usage"]),
    )


def open_decision(parts: Parts, user_id: str, decision: Decision) -> Opened:
    """The thread's row is locked first, so of racing decisions one finds the action pending."""
    with parts.db.write() as connection:
        thread = catalog.lock(connection, ledger.find(connection, user_id, decision.action_id).thread_key)
        action = ledger.find(connection, user_id, decision.action_id)
        assert thread is not None  # An action does not outlive its thread.
        ledger.require_pending(action)
        lease = parts.leases.take(connection, thread)
        ledger.settle_thread(connection, thread.key)
        values = {"decided_by": user_id, "decided_at": now(), "lease_token": lease.token}
        if not decision.approve:
            values |= {"reason": decision.reason, "finished_at": now()}
        elif decision.args is not None and decision.args != action.args:
            values |= {"args": decision.args, "proposed_args": action.args}
        if not ledger.move(
            connection, action.id, "pending", "approved" if decision.approve else "rejected", **values
        ):
            ledger.require_pending(ledger.find(connection, user_id, action.id))
        [asked] = transcript.read(connection, thread.key, action.position, 1)
        stored = checkpoints.read(connection, thread.key)
        opened = Opened(
            thread, lease, stored, action.position, thread.length, resumed=True, details=asked.details or {}
        )
        if decision.args is not None and "args" in values:
            opened.edited[action.message_id, action.call_id] = decision.args
        return opened
