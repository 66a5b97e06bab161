"""Streaming, as AG-UI over server-sent events. An approval is an interrupt, and a decision is a resume."""

import hashlib
import json
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from typing import Any

from ag_ui.core import ResumeEntry, RunAgentInput
from ag_ui.encoder import EventEncoder
from fastapi import APIRouter
from pydantic import ValidationError
from starlette.concurrency import run_in_threadpool

from keepwell.api.user import User
from keepwell.errors import InvalidInput, NotFound
from keepwell.events import Event
from keepwell.records import Action, Reply
from keepwell.server.agui.events import Answer, Translator
from keepwell.server.services import Me, Shared
from keepwell.server.turns import HEARTBEAT, EventStream
from keepwell.text import checked_id, checked_text

router = APIRouter(prefix="/v1", tags=["streaming"])
_Decisions = list[tuple[Action, Answer]]


@router.post("/agui", response_class=EventStream)
async def run_agent(run: RunAgentInput, user: Me, shared: Shared) -> EventStream:
    """Run a turn for the newest user message, or with `resume`, decide actions. No other message is read."""
    checked_id(run.run_id, "run id")
    decisions = await run_in_threadpool(_read_decisions, user, run) if run.resume else []
    waiting = await run_in_threadpool(user.actions.list, "pending", run.thread_id) if decisions else []
    events = await shared.turns.stream(_decide(user, decisions) if decisions else _send(user, run))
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
    content: Any = newest.content
    text = checked_text(content if isinstance(content, str) else [dict(part) for part in content], "message")
    # Some clients number each thread's messages from 1.
    key = hashlib.sha256(json.dumps([run.thread_id, newest.id]).encode()).hexdigest()
    private = isinstance(run.forwarded_props, dict) and run.forwarded_props.get("private") is True
    return user.astream(text, thread=run.thread_id, private=private, idempotency_key=key)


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


async def _decide(user: User, decisions: _Decisions) -> AsyncGenerator[Event]:
    for number, (action, answer) in enumerate(decisions, 1):
        events = user.astream_decision(
            action.id,
            approve=answer.approved,
            args=answer.edited_args,
            reason=answer.reason,
            note=answer.note,
            revision=answer.revision,
        )
        async with aclosing(events):
            async for event in events:
                if number == len(decisions) or not isinstance(event, Reply):
                    yield event
