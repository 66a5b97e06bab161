"""Runs an approved action outside any turn: as its requester, and through the operator's tool middleware."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any

from langchain.agents.middleware import AgentMiddleware, AgentState, ToolCallRequest
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool
from langgraph.graph import START, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.store.base import BaseStore

from keepwell import langgraph_internals
from keepwell.approvals import ledger
from keepwell.approvals.execution import execute
from keepwell.approvals.gate import Gate
from keepwell.approvals.outcomes import outcome_message
from keepwell.caller import Caller
from keepwell.context import TIMEZONE
from keepwell.errors import StorageError, ToolError
from keepwell.storage.rows import ActionRow
from keepwell.threads.leases import Leases
from keepwell.tools.results import Handler, Result, answer_in, explain


@dataclass(frozen=True)
class DetachedRunner:
    gate: Gate
    leases: Leases
    tools: Mapping[str, BaseTool]
    middleware: Sequence[AgentMiddleware[Any, Any, Any]]
    store_for: Callable[[Caller], BaseStore]

    def run(self, action: ActionRow) -> ActionRow:
        """An action whose tool this process lacks stays approved, for a process that has it."""
        if action.tool not in self.tools:
            return action
        langgraph_internals.leave_parent_graph()
        try:
            said = self._call(action)
        except StorageError:
            raise
        except Exception as error:  # noqa: BLE001 - from the hook or a middleware; the ledger says if it ran
            said = explain(error)
        with self.gate.db.read() as connection:
            action = ledger.find(connection, None, action.id)
        return self.gate.fail(action, f"It never began. {said}") if action.status == "approved" else action

    def _call(self, action: ActionRow) -> str:
        assert action.context
        context = self.gate.contexts.restored(action.user_id, action.context)
        caller = Caller(context=context, private=action.context["private"])
        answers: list[Result] = []

        def through_the_gate(handler: Handler, request: ToolCallRequest) -> Result:
            if request.tool is None or request.tool.name != action.tool:
                raise ToolError("A middleware swapped the tool after approval. Nothing was done.")
            ended, result = execute(self.gate, action, request, handler)
            return result or outcome_message(ended)

        def through_the_middleware(request: ToolCallRequest, handler: Handler) -> Result:
            inner: Handler = partial(through_the_gate, handler)
            for each in reversed(self.middleware):
                if type(each).wrap_tool_call is not AgentMiddleware.wrap_tool_call:
                    inner = partial(_wrapped, each, inner)
            answers.append(inner(request))
            # There is no state here for a Command to update.
            return outcome_message(action)

        graph: Any = StateGraph(AgentState)
        graph.add_node("tools", ToolNode([self.tools[action.tool]], wrap_tool_call=through_the_middleware))
        graph.add_edge(START, "tools")
        call = {"name": action.tool, "args": deepcopy(action.args), "id": action.call_id}
        run = {"thread_id": action.thread, "user_id": action.user_id, TIMEZONE: context.timezone}
        with self.leases.acting_for(caller.user_id, caller.private):
            graph.compile(store=self.store_for(caller)).invoke(
                {"messages": [AIMessage("", id=action.message_id, tool_calls=[call])]},
                RunnableConfig(configurable=run),
                context=caller.run_context(),
            )
        answer = answer_in(answers, action.call_id)
        return explain(ToolError(answer.text if answer else "A middleware refused it."))


def _wrapped(middleware: AgentMiddleware[Any, Any, Any], inner: Handler, request: ToolCallRequest) -> Result:
    return middleware.wrap_tool_call(request, inner)
