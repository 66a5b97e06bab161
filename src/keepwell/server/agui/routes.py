"""Streaming, as AG-UI over server-sent events. An approval is an interrupt, and a decision is a resume."""

import hashlib
import json
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, suppress
from typing import Any

from ag_ui.core import ResumeEntry, RunAgentInput
from ag_ui.encoder import EventEncoder
from fastapi import APIRouter, Response
from pydantic import ValidationError
from starlette.concurrency import run_in_threadpool

from keepwell.api.user import User
from keepwell.errors import AlreadyDecided, InvalidInput, NotFound
from keepwell.events import Event, Notice, Started
from keepwell.records import Action, Reply
from keepwell.server.agui.events import Answer, Translator
from keepwell.server.services import Me, Shared
from keepwell.server.stored import stored_message
from keepwell.server.turns import HEARTBEAT, EventStream
from keepwell.text import checked_id, checked_text

router = APIRouter(prefix="/v1", tags=["streaming"])
_Decisions = list[tuple[Action, Answer]]


@router.post("/agui", response_class=Response, responses={200: {"content": {EventStream.media_type: {}}}})
async def run_agent(run: RunAgentInput, user: Me, shared: Shared) -> EventStream:
    """Run a turn for the newest user message, after deciding the actions in `resume`. No other is read."""
    checked_id(run.run_id, "run id")
    decisions = await run_in_threadpool(_read_decisions, user, run) if run.resume else []
    waiting = await run_in_threadpool(user.actions.list, "pending", run.thread_id) if decisions else []
    says_more = not decisions or await run_in_threadpool(_ends_in_a_new_message, user, shared, run)
    message = _send(user, run) if says_more else None
    if message:
        # A new message closes what waits. Rejecting it first would cost a reply that nobody wants.
        cancelled = {entry.interrupt_id for entry in run.resume or [] if entry.status == "cancelled"}
        decisions = [each for each in decisions if each[0].id not in cancelled or each[0].submitted_at]
    events = await shared.turns.stream(_decide(user, run.thread_id, decisions, message))
    translator = Translator(run, announced={action.call_id for action in waiting})

    async def encoded() -> AsyncIterator[str]:
        encoder = EventEncoder()
        async for event in events:
            if event is None:
                yield HEARTBEAT
            elif frames := "".join(map(encoder.encode, translator.translate(event))):
                yield frames

    return EventStream(encoded())


def _send(user: User, run: RunAgentInput) -> AsyncGenerator[Event]:
    newest = next((message for message in reversed(run.messages) if message.role == "user"), None)
    if newest is None:
        raise InvalidInput("The run has no user message and no resume. Add one.")
    text, key = _text_and_key(run, newest)
    private = isinstance(run.forwarded_props, dict) and run.forwarded_props.get("private") is True
    return user.astream(text, thread=run.thread_id, private=private, idempotency_key=key)


def _text_and_key(run: RunAgentInput, message: Any) -> tuple[str, str]:
    content = message.content
    text = checked_text(content if isinstance(content, str) else [dict(part) for part in content], "message")
    # Some clients number each thread's messages from 1.
    return text, hashlib.sha256(json.dumps([run.thread_id, message.id]).encode()).hexdigest()


def _ends_in_a_new_message(user: User, shared: Shared, run: RunAgentInput) -> bool:
    """A resume also repeats the history, which may end in the message that was interrupted."""
    if not run.messages or run.messages[-1].role != "user":
        return False
    text, key = _text_and_key(run, run.messages[-1])
    if stored_message(shared.db, user.id, key):
        return False
    # A thread that began in another client has other ids for its messages.
    with suppress(NotFound):
        said = [each.text for each in user.threads.messages(run.thread_id) if each.role == "user"]
        return said[-1:] != [text]
    return True


def _read_decisions(user: User, run: RunAgentInput) -> _Decisions:
    """Checks every entry before any is acted on."""
    decisions = [(user.actions.get(entry.interrupt_id), _answer(entry)) for entry in run.resume or []]
    # An approver is not told the thread, and a request may have outlived its own.
    if any(action.thread not in ("", run.thread_id) for action, _ in decisions):
        raise NotFound("That interrupt is not of this thread. Resume with the threadId that raised it.")
    # A resume that is sent again goes on with what is left. With nothing left, deciding names the outcome.
    return [each for each in decisions if _awaits(user, *each)] or decisions[:1]


def _awaits(user: User, action: Action, answer: Answer) -> bool:
    if action.status != "submitted":
        return action.status == "pending"
    return not answer.approved if action.user_id == user.id else user.id not in action.approved_by


def _answer(entry: ResumeEntry) -> Answer:
    if entry.status == "cancelled":
        return Answer(approved=False)
    try:
        return Answer.model_validate(entry.payload)
    except ValidationError:
        raise InvalidInput(
            'A resume\'s payload must be {"approved": true or false}, with optional editedArgs, reason, '
            "note and revision."
        ) from None


async def _decide(
    user: User, thread: str, decisions: _Decisions, then: AsyncGenerator[Event] | None
) -> AsyncGenerator[Event]:
    """One that comes too late still finishes its run: a client keeps an interrupt open until a run does."""
    reply = None
    for action, answer in decisions:
        events = user.astream_decision(
            action.id,
            approve=answer.approved,
            args=answer.edited_args,
            reason=answer.reason,
            note=answer.note,
            revision=answer.revision,
        )
        try:
            async with aclosing(events):
                async for event in events:
                    if isinstance(event, Reply):
                        reply = event
                    else:
                        yield event
        except AlreadyDecided as error:
            yield Started(thread)
            yield Notice(error.public)
            pending = await run_in_threadpool(user.actions.list, "pending", thread)
            # An approver's edit is no interrupt, or the client would cancel it with its next message.
            waiting = [each for each in pending if not each.submitted_at]
            reply = Reply(text=error.public, thread=thread, pending=waiting, notices=[error.public])
    if then:
        async with aclosing(then):
            async for event in then:
                yield event
    elif reply:
        yield reply
