"""A turn's events, told in AG-UI's."""

import json
from collections.abc import Iterator
from typing import Any

from ag_ui import core as agui
from pydantic import BaseModel, ConfigDict, Field, StrictBool, StrictInt, TypeAdapter
from pydantic_core import to_jsonable_python

from keepwell import events
from keepwell.records import Action, Reply
from keepwell.server.problems import Problem
from keepwell.storage.schema import new_id

# By its type, which leaves the server's paths out of citations.
_REPLY = TypeAdapter(Reply)


class Answer(BaseModel):
    """A decision on an action."""

    model_config = ConfigDict(extra="forbid")

    approved: StrictBool
    edited_args: dict[str, Any] | None = Field(default=None, alias="editedArgs")
    reason: str | None = None
    note: str | None = None
    revision: StrictInt | None = None


class Translator:
    def __init__(self, run: agui.RunAgentInput, announced: set[str]) -> None:
        """`announced` holds the calls that the interrupted run began, which AG-UI never begins twice."""
        self._run: dict[str, Any] = {"thread_id": run.thread_id, "run_id": run.run_id}
        self._announced = announced
        self._started = False
        self._open_message: str | None = None
        self._latest_text = ""

    def translate(self, event: events.Event | Problem) -> Iterator[agui.BaseEvent]:
        match event:
            case events.Started():
                if not self._started:
                    self._started = True
                    yield agui.RunStartedEvent(**self._run, protocol_version=agui.PROTOCOL_VERSION)
            case events.TextDelta(text=text):
                yield from self._say(text)
            case events.ToolStarted(call=call):
                yield from self._announce(call.id, call.name, call.args, call.read_only)
            case events.ApprovalNeeded(action=action):
                yield from self._announce(action.call_id, action.tool, action.args, read_only=False)
            case events.ToolFinished(call=call):
                yield from self._announce(call.id, call.name, call.args, call.read_only)
                # Some providers give the next call the same id.
                self._announced.discard(call.id)
                yield agui.ToolCallResultEvent(
                    message_id=new_id(),
                    tool_call_id=call.id,
                    content=call.result or "",
                    role="tool",
                    metadata={"keepwell": {"failed": call.failed, "seconds": call.seconds}},
                )
            case Reply():
                yield from self._finish(event)
            case Problem():
                yield from self._close_message()
                if event.code == "stopped":
                    yield agui.RunFinishedEvent(**self._run, outcome=agui.RunFinishedCancelledOutcome())
                else:
                    yield agui.RunErrorEvent(message=event.detail, code=event.code)
            case _:
                value = _plain(event)
                yield agui.CustomEvent(name=f"keepwell.{value.pop('type')}", value=value)

    def _say(self, text: str) -> Iterator[agui.BaseEvent]:
        if not text:
            return
        if self._open_message is None:
            self._open_message, self._latest_text = new_id(), ""
            yield agui.TextMessageStartEvent(message_id=self._open_message, role="assistant")
        self._latest_text += text
        yield agui.TextMessageContentEvent(message_id=self._open_message, delta=text)

    def _close_message(self) -> Iterator[agui.BaseEvent]:
        if self._open_message:
            yield agui.TextMessageEndEvent(message_id=self._open_message)
            self._open_message = None

    def _announce(
        self, id: str, name: str, args: dict[str, Any], read_only: bool
    ) -> Iterator[agui.BaseEvent]:
        yield from self._close_message()
        if id not in self._announced:
            self._announced.add(id)
            metadata = {"keepwell": {"read_only": read_only}}
            yield agui.ToolCallStartEvent(tool_call_id=id, tool_call_name=name, metadata=metadata)
            yield agui.ToolCallArgsEvent(tool_call_id=id, delta=json.dumps(_plain(args), ensure_ascii=False))
            yield agui.ToolCallEndEvent(tool_call_id=id)

    def _finish(self, reply: Reply) -> Iterator[agui.BaseEvent]:
        # A stored reply, or one that no model wrote, has not been streamed.
        if not self._latest_text.strip().endswith(reply.text.strip()):
            yield from self._close_message()
            yield from self._say(reply.text)
        yield from self._close_message()
        for action in reply.pending:
            yield from self._announce(action.call_id, action.tool, action.args, read_only=False)
        interrupts = [_interrupt(action) for action in reply.pending]
        yield agui.RunFinishedEvent(
            **self._run,
            result=_REPLY.dump_python(reply, mode="json", fallback=str),
            outcome=agui.RunFinishedInterruptOutcome(interrupts=interrupts)
            if interrupts
            else agui.RunFinishedSuccessOutcome(),
        )


def _interrupt(action: Action) -> agui.Interrupt:
    return agui.Interrupt(
        id=action.id,
        reason="tool_call",
        message=action.held_because or f"Run {action.tool} with these arguments?",
        tool_call_id=action.call_id,
        response_schema=Answer.model_json_schema(),
        expires_at=action.expires_at.isoformat(),
        metadata={"keepwell": {"action": _plain(action)}},
    )


def _plain(value: object) -> Any:
    return to_jsonable_python(value, fallback=str)
