"""Builds the agent: the model, the tools and the middleware, on `create_agent`."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.tools import BaseTool
from langgraph.channels import LastValue
from langgraph.graph.state import CompiledStateGraph

from keepwell.approvals.gate import KeepwellGate
from keepwell.context import READ_ONLY, UNTRUSTED, notices
from keepwell.documents.tools import search_docs_tool
from keepwell.errors import ConfigError, suggest
from keepwell.forgetting.forget import forget
from keepwell.integration.store import MemoryStore
from keepwell.memory.tools import memory_tools
from keepwell.models.chat import load_chat_model, provider_middleware
from keepwell.models.choice import model_name
from keepwell.settings import UnattendedRule
from keepwell.threads.tools import search_conversations_tool
from keepwell.tools.builtin.code import run_code_tool
from keepwell.tools.builtin.mail import send_message_tool
from keepwell.tools.definition import prepare_tools
from keepwell.tools.validation import validate_args
from keepwell.turn.model_calls import Briefing, Call, KeepwellInnerLayers, KeepwellSteps
from keepwell.turn.parts import Parts
from keepwell.turn.prompt import system_prompt
from keepwell.turn.tool_calls import KeepwellToolCalls


@dataclass(frozen=True)
class Agent:
    graph: CompiledStateGraph[Any, Any, Any, Any]
    model: BaseChatModel
    summary_model: BaseChatModel
    tools: dict[str, BaseTool]
    # MCP servers that could not be reached.
    problems: list[str]


class _LastWins(LastValue[Any]):
    """LangGraph refuses two writes to a key in one step, but by then both tools have done their work."""

    def update(self, values: Sequence[Any]) -> bool:
        return super().update(values[-1:])


def local_tools(parts: Parts) -> list[BaseTool]:
    """The built-in tools that are switched on, and the user's own, checked."""
    settings = parts.settings
    built_in = [
        search_docs_tool(parts.documents),
        run_code_tool(),
        send_message_tool(settings.smtp),
        *memory_tools(parts.memories, parts.memory_search, partial(forget, parts)),
        search_conversations_tool(parts.conversations),
    ]
    if settings.web_search:
        from keepwell.tools.builtin.web import web_search_tool

        built_in.append(web_search_tool(settings.web_search))
    _require_known(
        "disabled_tools", settings.disabled_tools, {"web_search", *(tool.name for tool in built_in)}
    )
    enabled = [tool for tool in built_in if tool.name not in settings.disabled_tools]
    return enabled + prepare_tools(settings.tools, taken=[tool.name for tool in enabled])


def build_agent(
    parts: Parts,
    model: object,
    tools: list[BaseTool],
    middleware: Sequence[AgentMiddleware[Any, Any, Any]],
    state_schema: Any,
    stack: ExitStack,
) -> Agent:
    settings, problems = parts.settings, list[str]()
    _check_middleware(middleware)
    chat_model = load_chat_model(model, settings.provider)
    summary_model = settings.threads.summary_model
    if settings.mcp:
        from keepwell.tools.mcp.tools import mcp_tools

        remote, problems = mcp_tools(settings.mcp, [tool.name for tool in tools], stack)
        tools = tools + remote
    for problem in problems:
        notices.warning(problem)
    brought = [tool for each in middleware for tool in getattr(each, "tools", ())]
    by_name = {tool.name: tool for tool in (*brought, *tools)}
    if not problems:
        _require_known("unattended", list(settings.unattended), {*by_name, *settings.disabled_tools})
        dry_runs = list(settings.dry_run) if isinstance(settings.dry_run, dict) else []
        _require_known("dry_run", dry_runs, {*by_name, *settings.disabled_tools})
    _check_conditions(settings.unattended, by_name)

    def marked(mark: str) -> frozenset[str]:
        return frozenset(name for name, tool in by_name.items() if (tool.metadata or {}).get(mark))

    tool_calls = KeepwellToolCalls(settings.trace_content)
    graph = create_agent(
        chat_model,
        tools,
        system_prompt=system_prompt(settings.prompt),
        middleware=[
            KeepwellSteps(settings.max_model_calls, marked(READ_ONLY)),
            tool_calls,
            *middleware,
            KeepwellInnerLayers(
                [
                    Briefing(parts.recall),
                    *provider_middleware(chat_model),
                    Call(model_name(model), settings.trace_content),
                ]
            ),
            KeepwellGate(parts.db, settings, validate_args, marked(UNTRUSTED)),
        ],
        state_schema=state_schema,
        store=MemoryStore(parts.memories, parts.memory_search, partial(forget, parts)),
    )
    tool_calls.state_keys.update(graph.channels)
    for key, channel in graph.channels.items():
        if type(channel) is LastValue:
            graph.channels[key] = _LastWins(channel.typ, key)
    summarizer = load_chat_model(summary_model, settings.provider) if summary_model else chat_model
    return Agent(graph, chat_model, summarizer, by_name, problems)


def _require_known(setting: str, names: list[str], known: set[str]) -> None:
    for name in names:
        if name not in known:
            raise ConfigError(
                f"The setting {setting!r} names {name!r}, which is no tool. {suggest(name, known)}"
            )


def _check_conditions(unattended: dict[str, UnattendedRule], tools: dict[str, BaseTool]) -> None:
    for name, rule in unattended.items():
        if name in tools and isinstance(rule, dict):
            known = tools[name].args
            if (argument := min(rule.keys() - known.keys(), default=None)) is not None:
                raise ConfigError(
                    f"The setting 'unattended.{name}' names {argument!r}, which is no argument of that tool. "
                    f"{suggest(argument, known)}"
                )


def _check_middleware(middleware: Sequence[object]) -> None:
    for each in middleware:
        if not isinstance(each, AgentMiddleware):
            raise ConfigError(f"{each!r} is not a middleware. Pass an instance of AgentMiddleware.")
        own = {name for kind in type(each).__mro__ if kind is not AgentMiddleware for name in vars(kind)}
        for hook in (
            "wrap_model_call",
            "wrap_tool_call",
            "before_agent",
            "before_model",
            "after_model",
            "after_agent",
        ):
            if f"a{hook}" in own and hook not in own:
                raise ConfigError(
                    f"The middleware {each.name} has only a{hook}. Turns are synchronous: add {hook}."
                )
