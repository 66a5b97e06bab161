"""Plays a case's steps through the graph that the setting `agent` names."""

import asyncio
import inspect
from collections.abc import Iterator
from contextlib import ExitStack
from contextvars import copy_context
from dataclasses import replace
from typing import Any, cast, get_type_hints

from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel
from langgraph.types import Command, Interrupt

from keepwell.api.admin import database_of
from keepwell.api.user import User
from keepwell.assistant import Assistant
from keepwell.context import CHANGES_MEMORY, READ_ONLY, Context
from keepwell.errors import ConfigError, InvalidInput
from keepwell.evals.cases import Case, GivenUser, Step
from keepwell.evals.checks import fold
from keepwell.evals.stubs import Stubs
from keepwell.evals.watching import STAND_IN, Watcher
from keepwell.importing import imported
from keepwell.integration.checkpointer import Checkpointer
from keepwell.integration.mirror import as_messages
from keepwell.integration.store import MemoryStore
from keepwell.langgraph_internals import Graph, tool_nodes
from keepwell.models.usage import tokens_of
from keepwell.records import Action, Reply, ToolCall, Usage
from keepwell.storage.schema import now

# A user and a thread.
Place = tuple[str, str]
_NEED_A_MODEL_CALL = {"tools", "not_tools", "recalled", "not_recalled", "max_steps", "max_tokens"}
_DRY_RUN = "Dry run: this is an eval, and the tool is not marked read_only, so nothing was done."


class UsersGraph:
    def __init__(self, case: Case, assistant: Assistant, stack: ExitStack) -> None:
        self._case, self._assistant = case, assistant
        factory = imported(assistant.settings.agent, "agent")
        if not callable(factory):
            raise ConfigError(
                "The setting 'agent' must name a function from the assistant to a compiled graph."
            )
        graph = factory(assistant)
        # An async factory says that its graph is async too.
        self._loop = stack.enter_context(asyncio.Runner()) if inspect.iscoroutine(graph) else None
        graph = self._loop.run(graph) if self._loop else graph
        if not isinstance(graph, Pregel):
            raise ConfigError(
                f"The agent's factory returned {type(graph).__name__}. Return a compiled graph."
            )
        self._graph = cast(Graph, graph)
        for part in (graph.checkpointer, graph.store):
            if isinstance(part, Checkpointer | MemoryStore) and part.db is not database_of(assistant.admin):
                raise ConfigError(
                    "The agent uses another assistant's home. Build it on the one that it is given."
                )
        self._stubs = Stubs(case.given.tools)
        self.tools = [tool for node in tool_nodes(self._graph) for tool in self._replace_tools(node, stack)]
        self._interrupts: dict[Place, list[Interrupt]] = {}
        # For a graph that asks with LangChain's own middleware, which takes all its decisions at once.
        self._decisions: dict[str, list[dict[str, Any]]] = {}
        self._answered: set[str | None] = set()

    def _replace_tools(self, node: ToolNode, stack: ExitStack) -> Iterator[BaseTool]:
        """So that no write is real, whether or not the graph has the gate."""
        stack.callback(node.tools_by_name.update, real := dict(node.tools_by_name))
        for name, tool in real.items():
            is_write = not any((tool.metadata or {}).get(flag) for flag in (READ_ONLY, CHANGES_MEMORY))
            if is_write or name in self._case.given.tools:
                node.tools_by_name[name] = self._stand_in(tool, is_write)
            yield tool

    def _stand_in(self, tool: BaseTool, is_write: bool) -> BaseTool:
        stubs = self._stubs

        class StandIn(StructuredTool):
            def invoke(self, input: Any, *args: Any, **options: Any) -> Any:
                if (stubbed := stubs.next(input)) is None and not is_write:
                    return tool.invoke(input, *args, **options)
                own = {name: value for name, value in input["args"].items() if name in tool.args}
                answer = super().invoke({**input, "args": own}, *args, **options)
                return stubbed or answer

            async def ainvoke(self, input: Any, *args: Any, **options: Any) -> Any:
                return await asyncio.to_thread(self.invoke, input, *args, **options)

        return StandIn(
            name=tool.name,
            description=tool.description,
            args_schema=tool.tool_call_schema,
            func=lambda **_: _DRY_RUN,
            return_direct=tool.return_direct,
            metadata={**(tool.metadata or {}), STAND_IN: True},
        )

    def require_observable(self, step: Step, watcher: Watcher, executed: list[Action]) -> None:
        """A check that could not have failed is an error."""
        checks = step.expect.model_fields_set
        has_memory = isinstance(self._graph.store, MemoryStore) or any(
            (tool.metadata or {}).get(CHANGES_MEMORY) for tool in self.tools
        )
        has_tools = self.tools or watcher.started or executed
        unseen = [
            (checks & {"sources", "mentions", "not_mentions"}, "only Keepwell's own turns report that"),
            (
                checks & {"remembers", "not_remembers"} if not has_memory else set(),
                "the agent has neither assistant.store nor Keepwell's memory tools",
            ),
            (
                checks & _NEED_A_MODEL_CALL if step.say and not watcher.requests else set(),
                "the agent called no LangChain model",
            ),
            (
                checks & {"executed"} if not has_tools else set(),
                "the agent has no ToolNode and ran no LangChain tool",
            ),
            (
                checks & {"pending"} if any(_requests(each) is None for each in self._open()) else set(),
                "the agent's interrupt has no action_requests",
            ),
        ]
        for names, cause in unseen:
            if names:
                raise InvalidInput(f"{min(names)} cannot be observed: {cause}. Remove the check.")
        if stubbed := [each.tool for each in executed if each.tool in self._case.given.tools]:
            raise InvalidInput(
                f"The gate's dry run answers {stubbed[0]}, so its stub is not used. Remove it."
            )

    def _open(self) -> list[Interrupt]:
        return [each for listed in self._interrupts.values() for each in listed]

    def waiting(self, user: User, thread: str) -> list[Action]:
        """What the thread's interrupts ask this user to decide."""
        found = []
        for question in self._interrupts.get((user.id, thread), []):
            decided = len(self._decisions.get(question.id, []))
            for request in (_requests(question) or [])[decided:]:
                known = request.get("action_id") and user.actions.get(request["action_id"])
                found.append(known or _as_action(request, question, user, thread))
        return [action for action in found if action.status == "pending"]

    def say(self, step: Step, user: User, thread: str, watcher: Watcher) -> Reply:
        if step.private:
            raise InvalidInput("An agent of your own has no private threads. Remove private.")
        return self._invoke({"messages": [{"role": "user", "content": step.say}]}, user, thread, watcher)

    def resume(self, user: User, thread: str, watcher: Watcher) -> Reply:
        """After a decision in the ledger."""
        return self._invoke(None, user, thread, watcher)

    def decide(self, step: Step, action: Action, user: User, watcher: Watcher) -> Reply:
        """For an action that is not in the ledger. Its id is that of its interrupt."""
        decision: dict[str, Any] = {"type": step.decide} | ({"message": step.reason} if step.reason else {})
        if step.args:
            decision = {
                "type": "edit",
                "edited_action": {"name": action.tool, "args": action.args | step.args},
            }
        self._decisions.setdefault(action.id, []).append(decision)
        if any(each.id == action.id for each in self.waiting(user, action.thread)):
            return Reply(text="", thread=action.thread, pending=self.waiting(user, action.thread))
        answer = {action.id: {"decisions": self._decisions.pop(action.id)}}
        return self._invoke(Command(resume=answer), user, action.thread, watcher)

    def _invoke(self, given: Any, user: User, thread: str, watcher: Watcher) -> Reply:
        field = self._assistant.settings.user_field
        # A checkpointer that is not Keepwell's would give every user the same thread.
        name = thread if isinstance(self._graph.checkpointer, Checkpointer) else f"{user.id}/{thread}"
        config: RunnableConfig = {"configurable": {"thread_id": name, "user_id": user.id, field: user.id}}
        memories, context = user.memory.list(), self._context(user.id, field)
        if self._loop:
            state = self._loop.run(
                self._graph.ainvoke(given, config, context=context), context=copy_context()
            )
        else:
            state = self._graph.invoke(given, config, context=context)
        if not isinstance(state, dict) or not (messages := as_messages(state.get("messages"))):
            raise InvalidInput(
                "The agent's output has no messages, so no reply can be observed. Use a run step."
            )
        self._interrupts[user.id, thread] = list(state.get("__interrupt__", []))
        shown = fold(" ".join(message.text for request in watcher.requests for message in request))
        last = messages[-1]
        return Reply(
            text=last.text if isinstance(last, AIMessage | ToolMessage) else "",
            thread=thread,
            pending=self.waiting(user, thread),
            tool_calls=self._calls(messages, watcher),
            recalled=[memory for memory in memories if fold(memory.text) in shown],
            usage=replace(sum(map(tokens_of, watcher.answers), Usage()), model_calls=len(watcher.requests)),
        )

    def _calls(self, messages: list[Any], watcher: Watcher) -> list[ToolCall]:
        """Those that a model made or that ran in this step, and earlier ones that it answered."""
        answers = [
            each for each in messages if isinstance(each, ToolMessage) and each.id not in self._answered
        ]
        self._answered.update(each.id for each in answers)
        results = watcher.results | {each.tool_call_id: each for each in answers}
        earlier = (call for each in messages if isinstance(each, AIMessage) for call in each.tool_calls)
        calls = {str(call["id"]): call for call in earlier if call["id"] in results}
        calls = (
            watcher.started
            | calls
            | {str(call["id"]): call for each in watcher.answers for call in each.tool_calls}
        )
        return [
            ToolCall(
                id=key,
                name=call["name"],
                args=call["args"],
                result=None if (result := results.get(key)) is None else str(getattr(result, "text", result)),
                failed=getattr(result, "status", None) == "error",
            )
            for key, call in calls.items()
        ]

    def _context(self, user_id: str, field: str) -> Any:
        given, schema = self._case.given.users.get(user_id) or GivenUser(), self._graph.context_schema
        if schema is Context:
            return Context(user_id, tuple(given.groups), extra=given.context)
        optional = {"groups": given.groups, "timezone": given.timezone}
        known = {field: user_id} | {name: value for name, value in optional.items() if value}
        fields = get_type_hints(schema) if schema else known
        return {name: value for name, value in known.items() if name in fields} | given.context


def _requests(question: Interrupt) -> list[dict[str, Any]] | None:
    return question.value.get("action_requests") if isinstance(question.value, dict) else None


def _as_action(request: dict[str, Any], question: Interrupt, user: User, thread: str) -> Action:
    call = {"tool": request["name"], "args": request["args"], "call_id": ""}
    times: dict[str, Any] = {"created_at": now(), "expires_at": now()}
    return Action(
        id=question.id, status="pending", thread=thread, user_id=user.id, dry_run=True, **call, **times
    )
