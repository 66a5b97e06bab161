"""Builds the agent: the model, the tools and the middleware, on `create_agent`."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.tools import BaseTool

from keepwell import langgraph_internals
from keepwell.approvals.gate import Gate
from keepwell.approvals.rules import check_against, check_rules, named_tools
from keepwell.context import READ_ONLY, UNTRUSTED, notices
from keepwell.errors import ConfigError, suggest
from keepwell.memory.recall import Recall
from keepwell.models.chat import load_fallback, load_helper, load_model
from keepwell.models.schemas import left_out
from keepwell.settings import Settings
from keepwell.tools.builtin.code import run_code_tool
from keepwell.tools.builtin.mail import send_message_tool
from keepwell.tools.definition import prepare_tools
from keepwell.turn.guards import BehindGuards, Guards
from keepwell.turn.model_calls import Briefing, Layers, Steps
from keepwell.turn.prompt import system_prompt
from keepwell.turn.provider_calls import ProviderCalls
from keepwell.turn.structured import StructuredAnswers
from keepwell.turn.tool_calls import KeepwellGate, KeepwellToolCalls
from keepwell.turn.window import Summaries


@dataclass(frozen=True)
class Agent:
    graph: langgraph_internals.Graph
    model: BaseChatModel
    guards: Guards
    tools: dict[str, BaseTool]
    # MCP servers that could not be reached, and tools that the model cannot be shown.
    problems: list[str]
    # What is wrong with a rule that names none of these tools, unless a user's own agent has that tool.
    misnamed: str | None


def local_tools(settings: Settings, search_docs: BaseTool, remembering: list[BaseTool]) -> list[BaseTool]:
    """The built-in tools that are switched on, and the user's own, checked."""
    built_in = [search_docs, run_code_tool(), send_message_tool(settings.smtp), *remembering]
    if settings.web_search:
        from keepwell.tools.builtin.web import web_search_tool

        built_in.append(web_search_tool(settings.web_search))
    _require_known(
        "disabled_tools", settings.disabled_tools, {"web_search", *(tool.name for tool in built_in)}
    )
    enabled = [tool for tool in built_in if tool.name not in settings.disabled_tools]
    return enabled + prepare_tools(settings.tools, taken=[tool.name for tool in enabled])


def build_agent(
    settings: Settings,
    gate: Gate,
    recall: Recall,
    model: object,
    tools: list[BaseTool],
    middleware: Sequence[AgentMiddleware[Any, Any, Any]],
    state_schema: Any,
    stack: ExitStack,
) -> Agent:
    problems: list[str] = []
    _check_middleware(middleware)
    main, guards = load_model(model, settings.provider), Guards(middleware)
    calls = ProviderCalls(main, load_fallback(settings), settings)
    chosen = settings.threads.summary_model
    summaries = Summaries(settings.threads, calls, load_helper(chosen, settings) if chosen else main)
    if settings.mcp:
        from keepwell.tools.mcp.tools import mcp_tools

        remote, problems = mcp_tools(settings.mcp, [tool.name for tool in tools], stack, settings.user_field)
        tools = tools + remote
    brought = [tool for each in middleware for tool in getattr(each, "tools", ())]
    by_name = {tool.name: tool for tool in (*brought, *tools)}
    misnamed = None if problems else _misnamed(settings, {*by_name, *settings.disabled_tools})
    check_against(settings.approvals, by_name)
    check_rules(settings.unattended, {name: tool.args for name, tool in by_name.items()})
    problems += left_out(by_name.values(), main.name)
    for problem in problems:
        notices.warning(problem)

    def flagged(flag: str) -> frozenset[str]:
        return frozenset(name for name, tool in by_name.items() if (tool.metadata or {}).get(flag))

    tool_calls = KeepwellToolCalls(settings.trace_content)
    outer = Layers("KeepwellOuter", [Steps(settings.max_model_calls, flagged(READ_ONLY))], [tool_calls])
    inner = Layers(
        "KeepwellInner",
        [BehindGuards(guards, [summaries, Briefing(recall)]), StructuredAnswers(), calls],
        [KeepwellGate(gate, flagged(UNTRUSTED))],
    )
    together = Layers("Keepwell", outer.of_models + inner.of_models, outer.of_tools + inner.of_tools)
    graph = create_agent(
        main.chat,
        tools,
        system_prompt=system_prompt(settings.prompt),
        middleware=[outer, *middleware, inner] if middleware else [together],
        state_schema=state_schema,
    )
    tool_calls.state_keys.update(langgraph_internals.state_keys(graph))
    langgraph_internals.let_last_write_win(graph)
    return Agent(graph, main.chat, guards, by_name, problems, misnamed)


def _misnamed(settings: Settings, known: set[str]) -> str | None:
    try:
        for setting, names in named_tools(settings).items():
            _require_known(setting, names, known)
    except ConfigError as error:
        return f"{error} If it is a tool of your own agent, name that agent in the setting 'agent'."
    return None


def _require_known(setting: str, names: list[str], known: set[str]) -> None:
    for name in names:
        if name not in known:
            raise ConfigError(
                f"The setting {setting!r} names {name!r}, which is no tool. {suggest(name, known)}"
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
