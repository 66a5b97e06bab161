"""Holds a case's tool and argument names to the real ones. A slip under not_tools would pass for ever."""

from collections.abc import Iterator, Sequence

from langchain_core.tools import BaseTool

from keepwell.errors import suggest
from keepwell.evals.cases import Call, Case, Location


def misnamed(case: Case, tools: Sequence[BaseTool]) -> str | None:
    """The first slip, with its line."""
    offered = {tool.name: tool for tool in tools}
    for location, call in _calls(case):
        if problem := _wrong_tool(call.name, offered) or _wrong_argument(call, offered[call.name]):
            return f"{case._origin.where(*location)}: {problem}"
    return None


def _calls(case: Case) -> Iterator[tuple[Location, Call]]:
    for name in case.given.tools:
        yield ("given", "tools", name), Call(name=name)
    for index, step in enumerate(case.steps):
        # A function may run an agent of its own, with tools that this assistant does not know.
        for check in ("pending", "executed") if step.run else ("pending", "executed", "tools", "not_tools"):
            for call in getattr(step.expect, check):
                yield ("steps", index, "expect", check), call


def _wrong_tool(name: str, offered: dict[str, BaseTool]) -> str | None:
    if name in offered:
        return None
    hint = suggest(name, offered)
    if name == "web_search":
        hint = "Give it a canned result under given.tools."
    elif name.lower() in ("none", "no", "false", "null", "nothing", "~"):
        hint = "Write [] for none."
    return f"no tool {name!r} is on offer. {hint}"


def _wrong_argument(call: Call, tool: BaseTool) -> str | None:
    for name, wanted in call.args.items():
        if name not in tool.args:
            return f"{call.name} has no argument {name!r}. {suggest(name, tool.args)}"
        is_plain = tool.args[name].get("type") in ("string", "integer", "number", "boolean")
        if is_plain and isinstance(wanted, dict) and wanted.keys() != {"contains"}:
            return f"the argument {name!r} can never equal a table. Give a value, or {{contains: text}}."
    return None
