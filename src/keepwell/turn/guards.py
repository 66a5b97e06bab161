"""Users' middleware may hide text from the model, or from the reader. Nothing of ours may go around it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse, PIIMiddleware
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from keepwell.langgraph_internals import is_stock_hook
from keepwell.models.reasoning import turn_start
from keepwell.turn.model_calls import LONG_TERM_TOOLS, Handler, through
from keepwell.turn.recovery import message_id
from keepwell.turn.state import turn_of

M = TypeVar("M", bound=BaseMessage)


class Guards:
    def __init__(self, middleware: Sequence[AgentMiddleware[Any, Any, Any]]) -> None:
        self.may_hide = any(
            _hooks(each, "before_agent", "before_model", "wrap_model_call") for each in middleware
        )
        self.may_change_replies = any(map(_may_change_replies, middleware))
        self._rules = [each for each in middleware if isinstance(each, PIIMiddleware) and each.apply_to_input]

    def mask(self, text: str) -> str:
        """For what never came through a turn, such as an import. Only a declared rule can be applied."""
        for rule in self._rules:
            for found in sorted(rule.detector(text), key=lambda found: -found["start"]):
                text = f"{text[: found['start']]}[REDACTED_{rule.pii_type.upper()}]{text[found['end'] :]}"
        return text

    def mask_within(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: self.mask_within(each) for name, each in value.items()}
        if isinstance(value, list):
            return list(map(self.mask_within, value))
        return self.mask(value) if isinstance(value, str) else value


@dataclass(eq=False)
class BehindGuards:
    """Notes how the user's message came through their middleware, and masks what `layers` add after it."""

    guards: Guards
    layers: list[Any]

    def wrap_model_call(self, request: ModelRequest[Any], handler: Handler) -> ModelResponse[Any]:
        if not self.guards.may_hide:
            return through(self.layers, request, handler)
        turn = turn_of(request.runtime)
        if turn.passed is None and not turn.start.decided:
            asked = [each for each in request.messages if isinstance(each, HumanMessage)]
            # A middleware that builds the message anew may leave out its id.
            asked = [each for each in asked if each.id == message_id(turn.start.position)] or asked
            turn.passed = str(asked[-1].text) if asked else ""
        messages = [self._masked(each) if _may_be_unchecked(each) else each for each in request.messages]
        # Not this turn's replies, which signed reasoning is bound to.
        earlier = turn_start(messages)
        messages[:earlier] = map(self._masked_reply, messages[:earlier])
        turn.summary = self.guards.mask(turn.summary)
        prompt = len(request.system_message.content) if request.system_message else 0

        def masking(briefed: ModelRequest[Any]) -> ModelResponse[Any]:
            sent, at = list(briefed.messages), turn_start(briefed.messages)
            sent[at : at + 1] = map(self._masked, sent[at : at + 1])
            system = briefed.system_message and self._masked(briefed.system_message, prompt)
            return handler(briefed.override(system_message=system, messages=sent))

        return through(self.layers, request.override(messages=messages), masking)

    def _masked_reply(self, message: M) -> M:
        """An imported reply, or one from before the rule, can repeat what the user said."""
        if not isinstance(message, AIMessage):
            return message
        text = self.guards.mask(str(message.text))
        calls = [{**call, "args": self.guards.mask_within(call["args"])} for call in message.tool_calls]
        if text == message.text and calls == message.tool_calls:
            return message
        # A provider's own blocks and fields hold copies of the calls.
        return message.model_copy(update={"content": text, "tool_calls": calls, "additional_kwargs": {}})

    def _masked(self, message: M, start: int = 0) -> M:
        """From the character or block `start` on."""
        content: Any = message.content
        if isinstance(content, str):
            rest: Any = self.guards.mask(content[start:])
        else:
            rest = [
                {**each, "text": self.guards.mask(each["text"])}
                if isinstance(each, dict) and "text" in each
                else each
                for each in content[start:]
            ]
        return message.model_copy(update={"content": content[:start] + rest})


def _may_be_unchecked(message: BaseMessage) -> bool:
    """`PIIMiddleware` reads only the newest message, so it never sees an imported one."""
    return isinstance(message, HumanMessage) or (
        isinstance(message, ToolMessage) and message.name in LONG_TERM_TOOLS
    )


def _hooks(middleware: AgentMiddleware[Any, Any, Any], *names: str) -> list[Any]:
    found = {name: getattr(type(middleware), name) for name in names}
    return [hook for name, hook in found.items() if hook is not getattr(AgentMiddleware, name)]


def _may_change_replies(middleware: AgentMiddleware[Any, Any, Any]) -> bool:
    if isinstance(middleware, PIIMiddleware):
        return middleware.apply_to_output
    hooks = _hooks(middleware, "wrap_model_call", "after_model", "after_agent")
    return bool(getattr(middleware, "changes_replies", not all(map(is_stock_hook, hooks))))
