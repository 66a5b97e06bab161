"""The approval gate, as middleware for an agent that the user built, or as a `ToolNode`'s wrapper."""

import asyncio
import logging
import threading
import time
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from difflib import get_close_matches
from typing import Any, cast
from weakref import WeakValueDictionary

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse, ToolCallRequest
from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from keepwell import langgraph_internals as internals
from keepwell import workers
from keepwell.approvals import ledger, rules
from keepwell.approvals.distrust import why_held
from keepwell.approvals.execution import execute
from keepwell.approvals.gate import Gate, WriteCall
from keepwell.approvals.outcomes import edit_note, outcome_message, unknown_notice
from keepwell.caller import Caller
from keepwell.context import CHANGES_MEMORY, READ_ONLY, UNTRUSTED, notices
from keepwell.errors import ConfigError, InvalidInput
from keepwell.integration.interrupts import await_decisions
from keepwell.integration.mirror import as_messages
from keepwell.integration.runs import Runs
from keepwell.records import Action
from keepwell.storage.rows import ActionRow, ThreadRow
from keepwell.text import clean_json
from keepwell.threads.quotes import QUOTED_THREADS
from keepwell.tools.checks import check_no_interrupt
from keepwell.tools.definition import with_json_results
from keepwell.tools.loop import run_for_caller
from keepwell.tools.results import Handler, Result, answer_in
from keepwell.tools.validation import validate_args

log = logging.getLogger(__name__)

_POLL = 0.05


class GateMiddleware(AgentMiddleware[Any, Any, Any]):
    """People are asked after the model, once for all of a message's writes. The tool wrapper runs only what
    the ledger holds as approved. With no `after_model` before it, as in a raw graph, it asks by itself.
    """

    def __init__(
        self,
        gate: Gate,
        runs: Runs,
        on_pending: Callable[[Action], object] | None,
        own_tools: Collection[str],
    ) -> None:
        self._gate = gate
        self._runs = runs
        self._on_pending = on_pending
        self._own_tools = own_tools
        # A hook is not told the agent's tools, so they are noted at each model call.
        self._tools: dict[str, BaseTool] = {}
        self._asking = WeakValueDictionary[str, threading.Lock]()
        self._lock = threading.Lock()

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return handler(self._prepared(request))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        return await handler(await asyncio.to_thread(self._prepared, request))

    def after_model(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        messages = _up_to_the_calls(state)
        if not messages or not isinstance(asking := messages[-1], AIMessage):
            return None
        edits = {
            call_id: action.args
            for call_id, action in self._decided(messages, self._tools).items()
            if isinstance(action, ActionRow) and action.proposed_args is not None
        }
        if not edits:
            return None
        # Other middleware must judge what will really run.
        calls = [{**call, "args": edits.get(str(call["id"]), call["args"])} for call in asking.tool_calls]
        return {"messages": [asking.model_copy(update={"tool_calls": calls})]}

    async def aafter_model(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        return await asyncio.to_thread(self.after_model, state, runtime)

    def wrap_tool_call(self, request: ToolCallRequest, handler: Handler) -> Result:
        action = self._action_for(request, handler)
        request = _answering_in_json(request)
        return handler(request) if action is None else self._run(action, request, handler)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Result]]
    ) -> Result:
        action = await asyncio.to_thread(self._action_for, request, handler)
        request = _answering_in_json(request)
        if action is None:
            return await handler(request)
        loop = asyncio.get_running_loop()

        def run() -> Result:
            workers.caller_loop.set(loop)
            return self._run(action, request, lambda approved: run_for_caller(handler(approved)))

        # Not in the loop's own pool, which the tool may need. If this task is cancelled, the write still
        # ends and is recorded.
        running = workers.start(run)
        return await asyncio.shield(asyncio.wrap_future(running))

    def _prepared(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        """A new message can leave calls with no result, and providers refuse such a history."""
        self._learn(request.tools)
        self._close_refused(request.messages)
        messages: list[Any] = []
        unanswered: dict[str, AIMessage] = {}
        for message in request.messages:
            if isinstance(message, ToolMessage):
                unanswered.pop(message.tool_call_id, None)
            else:
                messages += [self._left_behind(asking, call_id) for call_id, asking in unanswered.items()]
                calls = message.tool_calls if isinstance(message, AIMessage) else []
                unanswered = {str(call["id"]): cast(AIMessage, message) for call in calls}
            messages.append(message)
        return request.override(messages=messages)

    def _close_refused(self, said: Sequence[BaseMessage]) -> None:
        """A call that other middleware answered must not stay approved, or a replay could run it."""
        if not said or not isinstance(said[-1], ToolMessage):
            return
        asking = next((each for each in reversed(said) if isinstance(each, AIMessage)), AIMessage(""))
        for call in asking.tool_calls:
            if not _has(self._tools.get(call["name"]), READ_ONLY):
                action = self._action_of(asking, str(call["id"]))
                if action and action.status == "approved":
                    self._gate.fail(action, "It never began: a middleware refused it.")

    def _action_of(self, asking: AIMessage, call_id: str) -> ActionRow | None:
        _, thread, position = self._runs.place([])
        return self._gate.find(WriteCall(thread, position, str(asking.id), call_id))

    def _left_behind(self, asking: AIMessage, call_id: str) -> ToolMessage:
        action = self._action_of(asking, call_id)
        if action and action.status not in (*ledger.NOT_BEGUN, "expired"):
            return outcome_message(action)
        return ToolMessage(
            "Not run: the user sent a new message first. Nothing was done.", tool_call_id=call_id
        )

    def _learn(self, offered: Iterable[object]) -> dict[str, BaseTool]:
        """Checks the rules against each tool when it is first seen."""
        tools = {tool.name: tool for tool in offered if isinstance(tool, BaseTool)}
        if new := {name: tool for name, tool in tools.items() if self._tools.get(name) is not tool}:
            settings = self._gate.settings
            rules.check_rules(settings.unattended, {name: tool.args for name, tool in new.items()})
            rules.check_against(settings.approvals, new)
            self._check_names(new.keys() - self._tools.keys(), {*tools, *self._gate.external_tools})
            for tool in new.values():
                if not _has(tool, READ_ONLY):
                    check_no_interrupt(tool)
            self._tools = self._tools | new
            self._gate.external_tools |= new
        return tools

    def _check_names(self, new: Collection[str], known: set[str]) -> None:
        """A rule may be for another agent's tool. One that is nearly a tool's name here is a mistake."""
        named = {name for names in rules.named_tools(self._gate.settings).values() for name in names}
        for name in sorted(named - known - set(self._own_tools)) if new else ():
            if close := get_close_matches(name, set(new) - named, 1, 0.8):
                raise ConfigError(f"A rule names {name!r}, which is no tool. Did you mean {close[0]!r}?")
            notices.warning(f"A rule names {name!r}, which is no tool of this agent.")

    def _action_for(self, request: ToolCallRequest, handler: object) -> ActionRow | InvalidInput | None:
        """None for a call that needs no approval."""
        if not internals.runs_the_tool(handler):
            raise ConfigError(
                "A middleware that wraps tool calls is inside Keepwell's gate, where it could change or "
                "repeat an approved call. Put yours first: middleware=[yours, *assistant.middleware()]."
            )
        if request.tool is None or _has(request.tool, READ_ONLY):
            return None
        tools = self._learn([*request.runtime.tools, request.tool])
        call = request.tool_call
        messages = _up_to_the_calls(request.state, call["id"])
        if not messages:
            raise ConfigError(
                f"The gate needs the message that called {call['name']} in the state's 'messages'."
            )
        return self._decided(messages, tools, call).get(str(call["id"]))

    def _decided(
        self, messages: list[BaseMessage], tools: Mapping[str, BaseTool], running: ToolCall | None = None
    ) -> dict[str, ActionRow | InvalidInput]:
        """By call id: the action of each write in the last message, once nobody is left to ask.

        `running` is one of its calls, as other middleware has passed it on.
        """
        asking = messages[-1]
        assert isinstance(asking, AIMessage)
        given = [running if running and running["id"] == each["id"] else each for each in asking.tool_calls]
        calls = [call for call in given if not _has(tools.get(call["name"]), READ_ONLY)]
        if not calls:
            return {}
        message_id = asking.id or f"#{len(messages)}"
        with self._lock:
            lock = self._asking.setdefault(message_id, threading.Lock())
        with lock:  # `ToolNode` runs calls side by side, and their answers must not be shared out among them.
            return self._ask(message_id, calls, messages, tools)

    def _ask(
        self,
        message_id: str,
        calls: list[ToolCall],
        messages: list[BaseMessage],
        tools: Mapping[str, BaseTool],
    ) -> dict[str, ActionRow | InvalidInput]:
        gate = self._gate
        caller, thread, position = self._runs.place(messages)
        places = {str(call["id"]): WriteCall(thread, position, message_id, str(call["id"])) for call in calls}
        if len(places) < len(calls):
            problem = InvalidInput("Two calls have the same id, so neither was run. Make one at a time.")
            return dict.fromkeys(places, problem)
        found: dict[str, ActionRow | InvalidInput] = {}
        new = []
        for call, (call_id, place) in zip(calls, places.items(), strict=True):
            if gate.find(place) or (tool := tools.get(call["name"])) is None:
                continue
            try:
                args = clean_json(validate_args(tool, call["args"]))
                held_because = self._held_because(caller, thread, tool, args, messages)
            except InvalidInput as error:
                found[call_id] = error
                continue
            if held_because or not _has(tool, CHANGES_MEMORY):
                action = found[call_id] = gate.propose(place, tool.name, args, caller.context, held_because)
                if action.status == "pending":
                    schema = convert_to_openai_tool(tool)["function"]["parameters"]
                    new.append(action._replace(args_schema=schema))
        self._queue(new, places)
        stored = filter(None, map(gate.find, places.values()))
        if asked := [each.id for each in stored if each.decided_by or not each.decided_at]:
            await_decisions(gate, caller.context, asked)
        return found | {call_id: row for call_id, place in places.items() if (row := gate.find(place))}

    def _held_because(
        self, caller: Caller, thread: ThreadRow, tool: BaseTool, args: dict[str, Any], messages: list[Any]
    ) -> str | None:
        if not _has(tool, CHANGES_MEMORY):
            return None
        untrusted = [name for name, each in self._tools.items() if _has(each, UNTRUSTED)]
        artifacts = (getattr(each, "artifact", None) for each in messages)
        quoted = [key for each in artifacts if isinstance(each, dict) for key in each.get(QUOTED_THREADS, ())]
        return why_held(
            self._gate, caller, tool, args, messages, untrusted=untrusted, threads=[thread.key, *quoted]
        )

    def _queue(self, new: list[ActionRow], places: Mapping[str, WriteCall]) -> None:
        if not new:
            return
        if not internals.checkpointer_in(internals.node_config()):
            raise ConfigError("A write waits for approval, which needs checkpointer=assistant.checkpointer.")
        with self._gate.db.write() as connection:
            self._gate.queue(connection, new)
        for action in new:
            # Of two runs that raced, one stored its action.
            if (
                self._on_pending
                and (stored := self._gate.find(places[action.call_id]))
                and stored.id == action.id
            ):
                try:
                    self._on_pending(ledger.to_action(stored))
                except Exception as error:  # noqa: BLE001 - the action is stored, and the graph must say so
                    log.error("on_pending raised %s for the action %s.", type(error).__name__, action.id)

    def _run(self, action: ActionRow | InvalidInput, request: ToolCallRequest, handler: Handler) -> Result:
        call, gate = request.tool_call, self._gate
        assert request.tool is not None
        if isinstance(action, InvalidInput):
            return ToolMessage(f"Error: {action}", tool_call_id=call["id"], name=call["name"], status="error")
        if action.status == "approved" and (problem := _unfit(action, request.tool)):
            action = gate.fail(action, f"{problem} Nothing was done.")
        results: list[Result] = []

        def keeping(approved: ToolCallRequest) -> Result:
            # As the tool gave it. A user's graph, unlike a turn, can have a parent for a Command to go to.
            results.append(handler(approved))
            return results[0]

        action, _ = execute(gate, action, request, keeping)
        while action.status == "running":  # Another resume of this graph won the race.
            time.sleep(_POLL)
            ledger.catch_up(gate.db, action.user_id)
            with gate.db.read() as connection:
                action = ledger.find(connection, action.user_id, action.id)._replace(call_id=action.call_id)
        if action.status == "unknown":
            notices.warning("%s The action is %s.", unknown_notice(action), action.id)
        if action.status != "done" or not results:
            return outcome_message(action)
        if (answer := answer_in(results[0], action.call_id)) and (note := edit_note(action)):
            answer.content = answer.content if request.tool.return_direct else note + answer.text
        return results[0]


def _answering_in_json(request: ToolCallRequest) -> ToolCallRequest:
    return request.override(tool=with_json_results(request.tool)) if request.tool else request


def _unfit(action: ActionRow, tool: BaseTool) -> str | None:
    """An edit may have been checked against the stored schema alone, without the tool's own validators."""
    if action.tool != tool.name:
        return "A middleware swapped the tool after approval."
    try:
        validate_args(tool, action.args)
    except InvalidInput as error:
        return str(error)
    return None


def _has(tool: BaseTool | None, flag: str) -> bool:
    return bool(tool and (tool.metadata or {}).get(flag))


def _up_to_the_calls(state: Any, call_id: str | None = None) -> list[BaseMessage]:
    """The state's messages, ending with the model's newest, or its newest that holds this call."""
    held = state.get("messages") if isinstance(state, Mapping) else getattr(state, "messages", state)
    messages = as_messages(held)
    while messages and not (
        isinstance(last := messages[-1], AIMessage)
        and call_id in (None, *(call["id"] for call in last.tool_calls))
    ):
        messages.pop()
    return messages
