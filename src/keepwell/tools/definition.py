"""Turns what users pass as `tools` into tools that the agent can run."""

import inspect
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import is_dataclass
from functools import partial, wraps
from typing import Any, overload

from langchain_core.messages.tool import ToolOutputMixin
from langchain_core.tools import BaseTool, BaseToolkit, StructuredTool, Tool
from pydantic import BaseModel, create_model, field_serializer
from pydantic_core import to_jsonable_python

from keepwell.context import READ_ONLY, UNTRUSTED
from keepwell.errors import ConfigError
from keepwell.importing import imported
from keepwell.tools.checks import check_function, check_tool
from keepwell.tools.loop import run_for_caller

ToolLike = BaseTool | Callable[..., Any]


@overload
def read_only(tool: ToolLike, untrusted: bool = False) -> BaseTool: ...
@overload
def read_only(*, untrusted: bool = False) -> Callable[[ToolLike], BaseTool]: ...
def read_only(
    tool: ToolLike | None = None, untrusted: bool = False
) -> BaseTool | Callable[[ToolLike], BaseTool]:
    """Declare that a function or tool changes nothing, so that it runs without approval.

    Pass `untrusted=True` if strangers can write what it returns, as with web pages or mail.
    """
    if tool is None:
        return partial(read_only, untrusted=untrusted)
    made = _as_tool(tool)
    flags = {READ_ONLY: True, UNTRUSTED: True} if untrusted else {READ_ONLY: True}
    return made.model_copy(update={"metadata": (made.metadata or {}) | flags})


def prepare_tools(specs: Iterable[object], taken: Collection[str]) -> list[BaseTool]:
    """Checked tools that all run through `invoke`. Raises ConfigError for the first that is wrong."""
    tools: dict[str, BaseTool] = {}
    for spec in _flattened([imported(spec, "tool") for spec in specs]):
        tool = _with_sync_entry(_with_schema(_as_tool(spec)))
        check_tool(tool)
        if tool.name in taken:
            raise ConfigError(
                f"The tool name {tool.name!r} is taken by a built-in tool. "
                "Rename yours, or list the built-in one in disabled_tools."
            )
        if tool.name in tools:
            raise ConfigError(f"The tool name {tool.name!r} is taken: two tools have it. Rename one.")
        tools[tool.name] = _without_dumps(tool)
    return list(tools.values())


def _flattened(spec: object) -> Iterator[object]:
    if isinstance(spec, BaseToolkit):
        spec = spec.get_tools()
    if isinstance(spec, list | tuple):
        for item in spec:
            yield from _flattened(item)
    else:
        yield spec


def _as_tool(spec: object) -> BaseTool:
    if isinstance(spec, BaseTool):
        return spec
    if isinstance(spec, type) and issubclass(spec, BaseTool):
        raise ConfigError(f"The tool {spec.__name__} is a class. Pass an instance: {spec.__name__}().")
    advice = "Pass a function with type hints, or a LangChain tool."
    if isinstance(spec, type):
        raise ConfigError(f"The class {spec.__name__} cannot be a tool. {advice}")
    if not callable(spec) or not hasattr(spec, "__name__"):
        raise ConfigError(f"A value of type {type(spec).__name__} cannot be a tool. {advice}")
    check_function(spec.__name__, spec, typed=True)
    description = inspect.getdoc(spec) or ""
    if inspect.iscoroutinefunction(spec):
        return StructuredTool.from_function(coroutine=spec, description=description)
    return StructuredTool.from_function(spec, description=description)


def _with_schema(tool: BaseTool) -> BaseTool:
    """LangChain validates nothing for a tool that has no `args_schema`."""
    if isinstance(tool.args_schema, dict) and tool.args_schema.keys() & {"allOf", "anyOf", "oneOf", "$ref"}:
        # LangChain expects `properties` at the root.
        return tool.model_copy(update={"args_schema": {"properties": {}, **tool.args_schema}})
    if tool.args_schema is not None:
        return tool
    if isinstance(tool, Tool):
        return tool.model_copy(update={"args_schema": create_model(tool.name, tool_input=(str, ...))})
    method = tool._arun if _is_placeholder(tool._run) else tool._run
    check_function(tool.name, method, typed=True)
    schema = StructuredTool.from_function(method, name=tool.name, description="").args_schema
    return tool.model_copy(update={"args_schema": schema})


def _without_dumps(tool: BaseTool) -> BaseTool:
    """LangChain dumps injected arguments for nothing, and Pydantic then prints the context in a warning."""
    schema: Any = tool.args_schema
    injected = [name for name in getattr(schema, "model_fields", ()) if name not in tool.args]
    if not injected:
        return tool
    skip: Any = {"skip_injected": field_serializer(*injected)(lambda _self, _value: None)}
    quiet = create_model(schema.__name__, __base__=schema, __doc__=schema.__doc__, __validators__=skip)
    return tool.model_copy(update={"args_schema": quiet})


def _with_sync_entry(tool: BaseTool) -> BaseTool:
    if isinstance(tool, StructuredTool | Tool):
        if function := tool.func or tool.coroutine:
            return tool.model_copy(update={"func": _adapted(function)})
    elif _is_placeholder(tool._run):
        fields = {name: getattr(tool, name) for name in BaseTool.model_fields}
        return StructuredTool(**fields, func=_adapted(tool._arun), coroutine=tool._arun)
    return tool


def with_json_results(tool: BaseTool) -> BaseTool:
    """For a user's own graph, which may run the tool through either of its entries."""
    if not isinstance(tool, StructuredTool | Tool):
        return tool
    # LangChain finds a partial's `config` argument only if it is not wrapped.
    if not all(inspect.isroutine(each) for each in (tool.func, tool.coroutine) if each):
        return tool
    if (coroutine := tool.coroutine) is None:
        return _with_sync_entry(tool)

    @wraps(coroutine)
    async def call(*args: Any, **kwargs: Any) -> Any:
        return _as_json(await coroutine(*args, **kwargs))

    return _with_sync_entry(tool).model_copy(update={"coroutine": call})


def _adapted(function: Callable[..., Any]) -> Callable[..., Any]:
    """Waits for an async result, and makes it JSON."""

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        # By the result, since a plain decorator around an async function hides that it is one.
        return _as_json(run_for_caller(result) if inspect.isawaitable(result) else result)

    return call


def _as_json(result: Any) -> Any:
    """LangChain gives the repr of a Pydantic model, or of a dict with a date in it."""
    rows = result if isinstance(result, list) else [result]
    structured = isinstance(result, dict | list | BaseModel) or is_dataclass(result)
    if not structured or any(isinstance(row, ToolOutputMixin) for row in rows):
        return result
    try:
        return to_jsonable_python(result, fallback=str)
    except ValueError:
        return result  # The tool has done its work, so a repr is better than a failure.


def _is_placeholder(method: Callable[..., Any]) -> bool:
    """An async-only subclass must define `_run`, and by custom it only raises NotImplementedError."""
    return getattr(getattr(method, "__code__", None), "co_names", ()) == ("NotImplementedError",)
