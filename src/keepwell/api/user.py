"""Turns, and the calls that concern all that is held on a person."""

from collections.abc import AsyncGenerator, Callable, Generator, Iterable, Mapping
from dataclasses import replace
from datetime import date
from typing import TYPE_CHECKING, Any

from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python

from keepwell.api.actions import UserActions
from keepwell.api.decisions import Decisions
from keepwell.api.memory import UserMemory
from keepwell.api.threads import UserThreads
from keepwell.approvals import audit
from keepwell.approvals.gate import Decision
from keepwell.context import Context
from keepwell.errors import InvalidInput
from keepwell.events import Event
from keepwell.forgetting.erasing import Eraser
from keepwell.records import Depth, Message, Receipt, Reply, Usage
from keepwell.storage import people, usage
from keepwell.storage.database import Database
from keepwell.text import checked_count, checked_id, checked_text
from keepwell.turn import streams
from keepwell.turn.formats import ResponseFormat
from keepwell.turn.requests import NewMessage, Request

if TYPE_CHECKING:
    from keepwell.turn.runner import Runner

Format = type | dict[str, Any] | None
Arguments = Mapping[str, Any] | None


class User:
    """Get one from `Assistant.user`."""

    def __init__(
        self,
        context: Context,
        memory: UserMemory,
        threads: UserThreads,
        actions: UserActions,
        db: Database,
        eraser: Eraser,
        runner: Callable[[], "Runner"],
        decisions: Decisions,
    ) -> None:
        self.id = context.user_id
        self.groups = context.groups
        self.timezone = context.timezone
        self.memory = memory
        self.threads = threads
        self.actions = actions
        self._context = context
        self._db = db
        self._eraser = eraser
        self._runner = runner
        self._decisions = decisions

    def send(
        self,
        text: str,
        thread: str | None = None,
        private: bool = False,
        *,
        idempotency_key: str | None = None,
        response_format: Format = None,
    ) -> Reply:
        """Run a turn. With no `thread`, a new one is begun.

        A repeated `idempotency_key` gives the stored reply, or runs the turn again if it had failed.
        With a `response_format`, a Pydantic model or a JSON Schema, the answer is in `Reply.structured`.
        """
        return streams.reply(self._turn(_message(text, thread, private, idempotency_key, response_format)))

    async def asend(
        self,
        text: str,
        thread: str | None = None,
        private: bool = False,
        *,
        idempotency_key: str | None = None,
        response_format: Format = None,
    ) -> Reply:
        return await streams.async_reply(
            self._turn(_message(text, thread, private, idempotency_key, response_format))
        )

    def stream(
        self,
        text: str,
        thread: str | None = None,
        private: bool = False,
        *,
        idempotency_key: str | None = None,
        response_format: Format = None,
    ) -> Generator[Event, None, None]:
        """`send` as events, the last of which is the `Reply`. Closing the stream early cancels the turn."""
        return streams.events(
            self._turn(_message(text, thread, private, idempotency_key, response_format), live=True)
        )

    def astream(
        self,
        text: str,
        thread: str | None = None,
        private: bool = False,
        *,
        idempotency_key: str | None = None,
        response_format: Format = None,
    ) -> AsyncGenerator[Event, None]:
        return streams.async_events(
            self._turn(_message(text, thread, private, idempotency_key, response_format), live=True)
        )

    def approve(
        self, action_id: str, args: Arguments = None, *, note: str | None = None, revision: int | None = None
    ) -> Reply:
        """Confirm your own action and go on with its turn, or approve one from your inbox.

        `args`, if given, replaces all its arguments. `note` is for its approvers. With a `revision`, the
        approval is refused if the action has been edited since it showed that one.
        """
        return streams.reply(self._turn(_decision(action_id, True, args, None, note, revision)))

    async def aapprove(
        self, action_id: str, args: Arguments = None, *, note: str | None = None, revision: int | None = None
    ) -> Reply:
        return await streams.async_reply(self._turn(_decision(action_id, True, args, None, note, revision)))

    def reject(self, action_id: str, reason: str | None = None) -> Reply:
        """Decline an action, or withdraw one that you submitted. The model reads `reason`."""
        return streams.reply(self._turn(_decision(action_id, False, None, reason)))

    async def areject(self, action_id: str, reason: str | None = None) -> Reply:
        return await streams.async_reply(self._turn(_decision(action_id, False, None, reason)))

    def stream_decision(
        self,
        action_id: str,
        *,
        approve: bool,
        args: Arguments = None,
        reason: str | None = None,
        note: str | None = None,
        revision: int | None = None,
    ) -> Generator[Event, None, None]:
        """`approve` or `reject` as events."""
        return streams.events(
            self._turn(_decision(action_id, approve, args, reason, note, revision), live=True)
        )

    def astream_decision(
        self,
        action_id: str,
        *,
        approve: bool,
        args: Arguments = None,
        reason: str | None = None,
        note: str | None = None,
        revision: int | None = None,
    ) -> AsyncGenerator[Event, None]:
        return streams.async_events(
            self._turn(_decision(action_id, approve, args, reason, note, revision), live=True)
        )

    def usage(self, since: date | None = None) -> Usage:
        """Tokens spent, in all or from a UTC day on."""
        with self._db.read() as connection:
            return usage.by_user(connection, self.id, since.isoformat()[:10] if since else "").get(
                self.id, Usage()
            )

    def export(self) -> dict[str, Any]:
        """All that is held on this user, ready for `json.dumps`."""
        transcript = TypeAdapter(list[Message])  # It leaves the server's paths out of citations.
        threads = [
            {
                **to_jsonable_python(thread),
                "summary": self.threads.window(thread.id).summary,
                "state": to_jsonable_python(self.threads.state(thread.id), fallback=str, bytes_mode="base64"),
                "messages": transcript.dump_python(self.threads.messages(thread.id)),
                "feedback": [
                    {"position": each.position, "rating": each.rating, "comment": each.comment, "at": each.at}
                    for each in self.threads.feedback(thread.id)
                ],
            }
            for thread in self.threads.list()
        ]
        held = {"memories": self.memory._records(), "threads": threads, "actions": self.actions.list()}
        if decisions := [each for each in audit.entries(self._db, self.id) if each.details]:
            held["audit"] = decisions
        with self._db.write() as connection:
            audit.record(connection, "exported", self.actions._actor, self.id)
        with self._db.read() as connection:
            if (person := people.get(connection, self.id)).signed_in_at:
                held["profile"] = to_jsonable_python(person)
        return {"user": self.id, **to_jsonable_python({**held, "usage": self.usage()})}

    def forget(
        self, text: str, preview: bool = False, depth: Depth = "statements", keep: Iterable[str] = ()
    ) -> Receipt:
        """Forget a statement or a topic, whether or not it was saved. Otherwise as `memory.forget`."""
        return self._eraser.forgetting.forget_wording(self.id, text, preview, depth, keep)

    def erase(self) -> Receipt:
        """Remove all that is held on this user, their sign-in tokens too. Waits for running turns."""
        return erase_but_sign_in(self, None)

    def _turn(self, request: Request, live: bool = False) -> streams.Run:
        if isinstance(request, Decision):
            decision = replace(request, service=self.actions._actor.service)
            return lambda emit, cancelled: self._decisions.run(self._context, decision, live, emit, cancelled)
        return lambda emit, cancelled: self._runner().run(self._context, request, live, emit, cancelled)


def acted_for(user: User, actor: audit.Actor) -> User:
    """For the audit log, when the caller is an administrator or a service rather than the user."""
    user.actions._actor = user.memory._actor = actor
    return user


def erase_but_sign_in(user: User, token_id: str | None) -> Receipt:
    return user._eraser.erase_user(user.id, token_id, user.actions._actor)


def answer_again(user: User, thread: str, position: int) -> AsyncGenerator[Event, None]:
    """Retries a stored message for a client that has lost its idempotency key, as a reloaded page has."""
    stored = user.threads.messages(thread, 1, position)
    if not stored or stored[0].role != "user":
        raise InvalidInput("There is no message of yours at that position. Send it as a new message.")
    request = NewMessage(stored[0].text, thread, False, None, position=position)
    return streams.async_events(user._turn(request, live=True))


def _message(text: str, thread: str | None, private: bool, key: str | None, wanted: Format) -> NewMessage:
    return NewMessage(
        checked_text(text, "message"),
        None if thread is None else checked_id(thread, "thread id"),
        bool(private),
        None if key is None else checked_id(key, "idempotency key"),
        response_format=None if wanted is None else ResponseFormat.of(wanted),
    )


def _decision(
    action_id: str,
    approve: bool,
    args: Arguments,
    reason: str | None,
    note: str | None = None,
    revision: int | None = None,
) -> Decision:
    if args is not None and not isinstance(args, Mapping):
        raise InvalidInput("The edited arguments must be a dict of names and values.")
    return Decision(
        checked_id(action_id, "action id"),
        approve is True,
        dict(args) if args is not None and approve is True else None,
        checked_text(reason, "reason", 2_000) if reason and str(reason).strip() else None,
        checked_text(note, "note", 2_000) if note and str(note).strip() else None,
        None if revision is None else checked_count(revision, "revision"),
    )
