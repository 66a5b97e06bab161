"""Mistakes in a tool's definition that LangChain lets pass, reported at start-up with their fix."""

import inspect
import re
from collections.abc import Callable
from typing import Annotated, Any, get_args, get_origin, get_type_hints

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool, Tool
from langgraph.prebuilt import ToolRuntime
from langgraph.types import interrupt
from pydantic import BaseModel, PydanticUserError

from keepwell.errors import ConfigError
from keepwell.tools.validation import schema_problem

# The longest name that every provider accepts.
NAME_LENGTH = 64
_FILLED_BY_LANGCHAIN = ("callbacks", "run_manager")


def snake_case(name: str) -> str:
    parted = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()
    safe = re.sub(r"[^a-z0-9]+", "_", parted).strip("_")
    return (safe if safe[:1].isalpha() else f"tool_{safe}")[:NAME_LENGTH].rstrip("_")


def check_tool(tool: BaseTool) -> None:
    if not re.fullmatch(r"[a-z][a-z0-9_]*", tool.name) or len(tool.name) > NAME_LENGTH:
        raise ConfigError(
            f"The tool name {tool.name!r} is not snake_case of at most {NAME_LENGTH} characters. "
            f"Rename it, for example to {snake_case(tool.name)!r}."
        )
    if not tool.description.strip():
        raise _mistake(tool.name, "has no description", "Add a docstring that says when to use it")
    check_no_interrupt(tool)
    arguments = _arguments(tool)
    for reserved in ("runtime", "config"):
        if reserved in arguments:
            raise _reserved(tool.name, reserved)
    if isinstance(tool, StructuredTool) and tool.func:
        # A schema that LangChain inferred gives an argument with no hint the type Any.
        inferred = getattr(tool.args_schema, "__module__", "").startswith("langchain_core.")
        check_function(tool.name, tool.func, typed=inferred)
        _check_signature_fits(tool.name, tool.func, arguments)
    elif not isinstance(tool, Tool):
        check_function(tool.name, tool._run, typed=False)


def check_no_interrupt(tool: BaseTool) -> None:
    """LangGraph answers an interrupt by running the tool again from its top, which could act twice."""
    for name in ("func", "coroutine", "_run", "_arun"):
        function = inspect.unwrap(getattr(tool, name, None))  # type: ignore[arg-type]
        function = getattr(function, "__func__", function)
        if inspect.isfunction(function):
            used = (function.__globals__.get(each) for each in function.__code__.co_names)
            if any(each is interrupt for each in used):
                fix = "Remove the call: a write waits for approval by itself, and the model can ask questions"
                raise _mistake(tool.name, "calls interrupt(), after which it would run a second time", fix)


def check_function(name: str, function: Callable[..., Any], *, typed: bool) -> None:
    """`typed` says that the schema comes from the function's own hints."""
    inner = inspect.unwrap(function)
    if inspect.isgeneratorfunction(inner) or inspect.isasyncgenfunction(inner):
        raise _mistake(name, "uses yield, so its body would never run", "Return one result")
    hints = _hints(name, function)
    for argument, parameter in inspect.signature(function).parameters.items():
        hint = hints.get(argument)
        if (argument == "runtime" and not _is_runtime(hint)) or (
            argument == "config" and hint is not RunnableConfig
        ):
            raise _reserved(name, argument)
        if not typed or argument in _FILLED_BY_LANGCHAIN:
            continue
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise _mistake(name, f"cannot be given {argument!r} by name", "Use plain named arguments")
        if argument in ("args", "kwargs"):
            raise _mistake(name, f"has an argument {argument!r}, which LangChain loses", "Rename it")
        if hint is None:
            raise _mistake(name, f"has no type hint for {argument!r}", f"Add one, such as `{argument}: str`")


def _hints(name: str, function: Callable[..., Any]) -> dict[str, Any]:
    try:
        return get_type_hints(function)
    except NameError as error:
        raise _mistake(
            name, f"has a type hint that cannot be found ({error})", "Import it at the top of the module"
        ) from None
    except TypeError:
        raise _mistake(name, "is not built on a function", "Wrap the call in one") from None


def _is_runtime(hint: object) -> bool:
    return any((get_origin(kind) or kind) is ToolRuntime for kind in (hint, *get_args(hint)))


def _arguments(tool: BaseTool) -> list[str]:
    if isinstance(tool.args_schema, dict):
        if problem := schema_problem(tool.args_schema):
            raise _mistake(tool.name, f"has a wrong JSON schema ({problem})", "Fix args_schema")
        return list(tool.args_schema.get("properties", ()))
    schema = tool.tool_call_schema
    if not (isinstance(schema, type) and issubclass(schema, BaseModel)):
        raise _mistake(
            tool.name, "has a Pydantic 1 schema", "Import BaseModel from pydantic, not pydantic.v1"
        )
    try:
        schema.model_json_schema()
    except PydanticUserError as error:
        cause = error.message.splitlines()[0]
        raise _mistake(
            tool.name,
            f"has an argument that a model cannot write ({cause})",
            "Use JSON types, or pass the object through runtime.context",
        ) from None
    return list(schema.model_fields)


def _check_signature_fits(name: str, function: Callable[..., Any], arguments: list[str]) -> None:
    """Otherwise the mismatch would show only after someone had approved a call."""
    parameters = inspect.signature(function).parameters
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    for argument in arguments:
        if argument not in parameters and not takes_any:
            raise _mistake(name, f"has {argument!r} in args_schema but not in its function", "Add it there")
    hints = get_type_hints(function, include_extras=True)
    for argument, parameter in parameters.items():
        hint = hints.get(argument)
        filled = _is_runtime(hint) or hint is RunnableConfig or get_origin(hint) is Annotated
        required = parameter.default is parameter.empty and parameter.kind is parameter.POSITIONAL_OR_KEYWORD
        if required and not filled and argument not in (*arguments, *_FILLED_BY_LANGCHAIN):
            raise _mistake(name, f"has {argument!r} in its function but not in args_schema", "Add it there")


def _reserved(name: str, argument: str) -> ConfigError:
    kind = "ToolRuntime" if argument == "runtime" else "RunnableConfig"
    return _mistake(
        name,
        f"has an ordinary argument {argument!r}, a name that LangChain fills in itself",
        f"Rename it, or write `{argument}: {kind}`",
    )


def _mistake(name: str, problem: str, fix: str) -> ConfigError:
    return ConfigError(f"The tool {name!r} {problem}. {fix}.")
