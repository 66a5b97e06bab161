"""A turn's two transactions. The first takes the thread and stores the request; the last stores the rest."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from sqlalchemy import Connection
from sqlalchemy.exc import IntegrityError

from keepwell.approvals import ledger, reports
from keepwell.approvals.gate import CheckedDecision, Gate
from keepwell.context import Context
from keepwell.errors import Busy, Cancelled, InvalidInput
from keepwell.memory.recall import Recall, recalled_ids
from keepwell.records import Action, Reply, Usage
from keepwell.settings import Settings
from keepwell.storage import coverage, provenance, usage
from keepwell.storage.database import Database
from keepwell.storage.edits import FORGOTTEN
from keepwell.storage.rows import MessageRow, ThreadRow
from keepwell.storage.schema import new_id, now
from keepwell.text import clean
from keepwell.threads import catalog, checkpoints, transcript
from keepwell.threads.leases import Leases
from keepwell.turn.requests import NewMessage
from keepwell.turn.state import Turn, TurnStart


@dataclass(frozen=True)
class Transactions:
    db: Database
    settings: Settings
    leases: Leases
    gate: Gate
    recall: Recall

    def open_message(self, context: Context, message: NewMessage, guarded: bool) -> TurnStart | Reply:
        """A `Reply` means that this message, by its idempotency key, was answered before.

        A `guarded` message is kept from other model calls until its turn shows what middleware lets through.
        """
        try:
            with self.db.write() as connection:
                if message.position is not None:
                    key = catalog.find(connection, context.user_id, str(message.thread)).key
                    [stored] = transcript.read(connection, key, message.position, 1)
                    return self._open_again(connection, message, stored)
                request_id = message.request_id
                if request_id and (
                    earlier := transcript.with_request_id(connection, context.user_id, request_id)
                ):
                    return self._open_again(connection, message, earlier)
                return self._open_new(connection, context, message, guarded)
        except IntegrityError:
            raise Busy("A message with this idempotency key is being answered. Try again shortly.") from None

    def _open_new(
        self, connection: Connection, context: Context, message: NewMessage, guarded: bool
    ) -> TurnStart:
        usage.require_budget(connection, context.user_id, self.settings.daily_tokens)
        name = new_id() if message.thread is None else message.thread
        thread = catalog.lock_or_create(self.db, connection, context.user_id, name, message.private)
        thread = reports.append(connection, thread)
        start = self._take(connection, thread, thread.length)
        line = {"role": "user", "text": message.text, "request_id": message.request_id}
        line["guarded"] = "" if guarded else None
        if self.settings.memory.extract and not thread.private:
            line["extract_day"] = now().astimezone(context.timezone).date().isoformat()
        transcript.append(connection, thread, thread.length, [line])
        start.unseen.append((start.position, "user", message.text))
        start.length += 1
        return start

    def _open_again(
        self, connection: Connection, message: NewMessage, earlier: MessageRow
    ) -> TurnStart | Reply:
        # A stored message that has lost a forgotten sentence is still the same message.
        same_text = earlier.text == message.text or FORGOTTEN in earlier.text
        if not same_text or message.thread not in (None, earlier.thread):
            raise InvalidInput(
                "This idempotency key was used for another message. Give each message its own."
            )
        if earlier.details and earlier.details["answered"]:
            reply = self._stored_reply(connection, earlier, earlier.details)
            wanted = message.response_format
            return replace(reply, structured=wanted.found_in(reply.text)) if wanted else reply
        thread = catalog.lock_or_create(self.db, connection, earlier.user_id, earlier.thread, message.private)
        if thread.length != earlier.position + 1:
            raise Cancelled(
                "That message's turn failed, and the thread has moved on. Send it as a new message."
            )
        usage.require_budget(connection, earlier.user_id, self.settings.daily_tokens)
        start = self._take(connection, thread, earlier.position)
        start.details = earlier.details or {}
        if transcript.was_refused(earlier) and start.checkpoint.through > earlier.position:
            start.unseen = transcript.for_window([earlier], earlier.position)
        return start

    def _take(self, connection: Connection, thread: ThreadRow, position: int) -> TurnStart:
        lease = self.leases.take(connection, thread)
        checkpoint = checkpoints.read(connection, thread.key)
        start = TurnStart(thread, lease, checkpoint, position, thread.length)
        start.unsettled = checkpoint.ending != "finished" or checkpoint.through != thread.length
        if start.unsettled:
            ledger.close_pending(connection, thread.key, "The user sent a new message instead of deciding.")
            ledger.settle_thread(connection, thread.key)
            missed = transcript.read(connection, thread.key, checkpoint.through)
            start.unseen = transcript.for_window(missed, position)
        return start

    def _stored_reply(self, connection: Connection, asked: MessageRow, details: dict[str, Any]) -> Reply:
        message = transcript.to_message(asked)
        recalled = self.recall.again(asked.user_id, details)
        answer = (
            transcript.read(connection, asked.thread_key, details["reply"], 1) if details["reply"] else []
        )
        return Reply(
            text=answer[0].text if answer else "",
            thread=asked.thread,
            pending=_pending(connection, asked.thread_key, asked.position),
            tool_calls=message.tool_calls,
            recalled=recalled.memories,
            mentions=recalled.mentions,
            sources=message.sources,
            usage=Usage(**details["usage"]),
        )

    def open_decision(self, checked: CheckedDecision) -> TurnStart:
        with self.db.write() as connection:
            thread = catalog.lock(connection, checked.action.thread_key)
            # Before the lease, so that the loser of a race is told "already decided" rather than "busy".
            action = ledger.find(connection, None, checked.action.id)
            ledger.require(action, "pending")
            if thread is None or action.submitted_at:
                raise ledger.too_late(action, "was submitted meanwhile. Look at it again.")
            lease = self.leases.take(connection, thread)
            ledger.settle_thread(connection, thread.key)
            action = self.gate.record(connection, checked, lease.token)
            [asked] = transcript.read(connection, thread.key, action.position, 1)
            checkpoint = checkpoints.read(connection, thread.key)
            start = TurnStart(thread, lease, checkpoint, action.position, thread.length, action, at=asked.at)
            start.details = asked.details or {}
            return start

    def close(self, turn: Turn, text: str | None) -> list[Action]:
        """`text` is None for a turn that failed, and empty when there is nothing to add to the transcript.

        Gives the actions that now wait.
        """
        start, key, pending = turn.start, turn.start.thread.key, []
        with self.db.write() as connection:
            details = _details(turn, answered=text is not None)
            details |= turn.timeline.details(start.details, text or "", start.length)
            if text:
                line = {"role": "assistant", "text": text, "guarded": "" if turn.declined else None}
                transcript.append(connection, start.thread, start.length, [line])
                details["reply"] = start.length
                start.checkpoint.through += 1
            transcript.describe_turn(connection, key, start.position, details)
            _note_what_passed(connection, turn)
            if start.checkpoint.ending == "waiting" and text is not None:
                self.gate.queue(
                    connection, [turn.proposed[call] for call in turn.tool_calls if call in turn.proposed]
                )
                pending = _pending(connection, key, start.position)
            checkpoints.write(connection, key, start.checkpoint)
            provenance.record(connection, (key, start.position), turn.seen)
            for model, spent in turn.spent.items():
                usage.add(self.db, connection, turn.user_id, spent, model)
            self.leases.release(connection, start.lease)
            if text is None:
                ledger.close_pending(connection, key, "Its turn failed before it was decided.")
            if text is None or start.decided:
                ledger.settle_thread(connection, key)
            elif any(call.name == "search_docs" and not call.failed for call in turn.tool_calls.values()):
                coverage.count(self.db, connection, found=bool(turn.sources))
        return pending


def _pending(connection: Connection, key: str, position: int) -> list[Action]:
    proposed = ledger.of_turn(connection, key, position)
    return [ledger.to_action(row) for row in proposed if ledger.holds_up_its_turn(row)]


def _note_what_passed(connection: Connection, turn: Turn) -> None:
    key, position = turn.start.thread.key, turn.start.position
    if turn.refused:
        transcript.set_guarded(connection, key, position, "")
    elif turn.passed is not None:
        [asked] = transcript.read(connection, key, position, 1)
        # What a middleware adds around the message is not the user's.
        transcript.set_guarded(
            connection, key, position, None if asked.text in turn.passed else clean(turn.passed)
        )
    elif turn.start.details.get("refused") and not turn.guarded:
        transcript.set_guarded(connection, key, position, None)


def _details(turn: Turn, answered: bool) -> dict[str, Any]:
    earlier = turn.start.details
    calls = {" ".join(key): asdict(call) for key, call in turn.tool_calls.items()}
    # Kept only while a decision or a retry may still need it.
    wanted = turn.response_format if not answered or turn.start.checkpoint.ending == "waiting" else None
    return {
        **({"refused": True} if turn.refused else {}),
        **({"forgot": True} if turn.forgot or earlier.get("forgot") else {}),
        **({"response_format": wanted.stored()} if wanted else {}),
        "answered": answered or earlier.get("answered", False),
        "reply": earlier.get("reply"),
        "tool_calls": earlier.get("tool_calls", {}) | calls,
        "quoted": earlier.get("quoted", {}) | {" ".join(key): keys for key, keys in turn.quoted.items()},
        "sources": [asdict(passage) for passage in dict.fromkeys(turn.sources)],
        **recalled_ids(turn.recalled, earlier),
        "usage": asdict(Usage(**earlier.get("usage", {})) + turn.usage),
    }
