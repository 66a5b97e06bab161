import asyncio
import functools
import socket
import sys
from contextvars import ContextVar

import pytest
from langchain.tools import ToolRuntime, tool
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool, Tool
from langgraph.types import interrupt
from pydantic import BaseModel

from keepwell.context import READ_ONLY, UNTRUSTED
from keepwell.errors import ConfigError, InvalidInput
from keepwell.tools.definition import prepare_tools, read_only
from keepwell.tools.validation import validate_args


def double(number: int) -> int:
    """Double a number."""
    return number * 2


async def double_later(number: int) -> int:
    """Double a number."""
    await asyncio.sleep(0)
    return number * 2


def logged(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


class Number(BaseModel):
    number: int


class Calculator:
    def double(self, number: int) -> int:
        """Double a number."""
        return number * 2


class Doubler(BaseTool):
    name: str = "double"
    description: str = "Double a number."

    def _run(self, number: int, config: RunnableConfig, run_manager=None):
        return number * 2

    async def _arun(self, number: int):
        raise NotImplementedError


class AsyncDoubler(Doubler):
    def _run(self, *args, **kwargs):
        raise NotImplementedError("async only")

    async def _arun(self, number: int, run_manager=None):
        return number * 2


NUMBER = {"type": "object", "properties": {"number": {"type": "integer"}}}
FORMS = {
    "function": double,
    "async": double_later,
    "decorated": logged(double),
    "decorated async": logged(double_later),
    "method": Calculator().double,
    "@tool": tool(double),
    "async @tool": tool(double_later),
    "named": tool("twice", description="Twice.")(double),
    "args_schema": tool("twice", args_schema=Number, description="Twice.")(lambda number: number * 2),
    "json schema": StructuredTool.from_function(double, args_schema=NUMBER),
    "subclass": Doubler(),
    "async subclass": AsyncDoubler(),
    "read-only async": read_only(double_later),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_runs_and_is_validated(form):
    [ready] = prepare_tools([FORMS[form]], taken=())
    assert list(ready.args) == ["number"]
    assert ready.invoke(validate_args(ready, {"number": 4})) == 8
    with pytest.raises(InvalidInput, match="number: "):
        validate_args(ready, {"number": "four"})


def test_a_single_input_tool_runs():
    [ready] = prepare_tools([Tool("shout", lambda text: text.upper(), "Shout.")], taken=())
    assert ready.invoke(validate_args(ready, {"tool_input": "hi"})) == "HI"


def test_read_only_marks_a_copy():
    original = tool(double)
    assert read_only(original).metadata == {READ_ONLY: True}
    assert read_only(untrusted=True)(original).metadata == {READ_ONLY: True, UNTRUSTED: True}
    assert not original.metadata


def test_async_tools_share_one_loop_and_see_the_callers_variables():
    who = ContextVar("who")

    async def look() -> tuple:
        """Look around."""
        return who.get(), asyncio.get_running_loop()

    async def leave() -> None:
        """End the process."""
        sys.exit(1)

    looking, leaving = prepare_tools([look, leave], taken=())
    who.set("sam")
    first = looking.invoke({})
    with pytest.raises(SystemExit):
        leaving.invoke({})
    who.set("ana")
    assert (first[0], looking.invoke({})) == ("sam", ("ana", first[1]))


def plain_runtime(runtime: str):
    """Doc."""


def plain_config(config: dict):
    """Doc."""


def optional_config(config: RunnableConfig | None = None):
    """Doc."""


def untyped(city):
    """Doc."""


async def untyped_async(city):
    """Doc."""


def undescribed(city: str): ...


def bookLeave(runtime: ToolRuntime):
    """Doc."""


def starred(**options: str):
    """Doc."""


def lost(args: list[str]):
    """Doc."""


def lazy(city: str):
    """Doc."""
    yield city


def unwritable(link: socket.socket):
    """Doc."""


def unresolved(city: "Nowhere"):  # noqa: F821
    """Doc."""


MISTAKES = [
    (plain_runtime, "'plain_runtime'.*Rename it, or write `runtime: ToolRuntime`"),
    (tool(plain_runtime), "'plain_runtime'.*`runtime: ToolRuntime`"),
    (plain_config, "'plain_config'.*`config: RunnableConfig`"),
    (tool(optional_config), "'optional_config'.*`config: RunnableConfig`"),
    (untyped, "'untyped' has no type hint for 'city'"),
    (tool(untyped), "'untyped' has no type hint for 'city'"),
    (tool(untyped_async), "'untyped_async' has no type hint for 'city'"),
    (undescribed, "'undescribed' has no description. Add a docstring"),
    (tool(description=" ")(undescribed), "'undescribed' has no description"),
    (bookLeave, "'bookLeave' is not snake_case.*'book_leave'"),
    (tool("book leave")(double), "'book leave' is not snake_case"),
    (tool("x" * 65)(double), "at most 64"),
    (tool("run_code")(double), "'run_code' is taken.*disabled_tools"),
    ([double, double], "'double' is taken"),
    (starred, "'starred' cannot be given 'options' by name"),
    (tool(lost), "'lost' has an argument 'args'"),
    (lazy, "'lazy' uses yield"),
    (unwritable, "'unwritable' has an argument that a model cannot write"),
    (unresolved, "'unresolved' has a type hint that cannot be found"),
    (tool(args_schema=Number)(untyped), "'number' in args_schema but not in its function"),
    (StructuredTool.from_function(double, args_schema={"type": "objet"}), "'double' has a wrong JSON schema"),
    (tool(args_schema={"properties": {}})(double), "'number' in its function but not in args_schema"),
    (Doubler, r"Pass an instance: Doubler\(\)"),
    (functools.partial(double), "type partial cannot be a tool"),
    (3, "cannot be a tool"),
]


@pytest.mark.parametrize(("spec", "words"), MISTAKES, ids=[words[:30] for _, words in MISTAKES])
def test_a_mistake_is_one_line_at_start_up(spec, words):
    with pytest.raises(ConfigError, match=words) as caught:
        prepare_tools([spec], taken={"run_code"})
    assert "\n" not in str(caught.value)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "corner_shop.py").write_text(
        "from __future__ import annotations\n"
        "from datetime import date\n"
        "from langchain.tools import ToolRuntime, tool\n"
        "async def refund(day: date, runtime: ToolRuntime) -> str:\n    'Refund.'\n"
        "@tool\ndef stock(item: str) -> str:\n    'Stock.'\n"
        "TOOLS = [refund, stock]\n"
        "LOOP = ['corner_shop:LOOP']\n"
    )
    (tmp_path / "broken_shop.py").write_text("import no_such_package\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    sys.modules.pop("corner_shop", None)


@pytest.mark.parametrize(("name", "names"), [("refund",) * 2, ("stock",) * 2, ("TOOLS", "refund stock")])
def test_a_function_a_tool_or_a_list_loads_from_the_working_folder(folder, name, names):
    assert [ready.name for ready in prepare_tools([f"corner_shop:{name}"], ())] == names.split()


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ("corner_shop.refund", "module:name"),
        ("corner_shop.py:refund", "module:name"),
        ("corner_shop:refnud", "Did you mean 'refund'"),
        ("corner_shop:LOOP", "cannot be a tool"),
        ("no_shop:refund", "no module 'no_shop'"),
        ("broken_shop:refund", "importing broken_shop raised ModuleNotFoundError.*no_such_package"),
    ],
)
def test_a_name_that_does_not_load_says_why(folder, spec, words):
    with pytest.raises(ConfigError, match=words):
        prepare_tools([spec], ())


def test_a_tool_that_interrupts_is_refused_before_anyone_approves_it():
    def confirm(order: int) -> str:
        """Ask first."""
        return interrupt(order)

    with pytest.raises(ConfigError, match=r"'confirm' calls interrupt\(\)"):
        prepare_tools([confirm], [])


def test_a_model_that_a_tool_returns_reaches_the_model_as_json():
    class Ticket(BaseModel):
        priority: int

    def ticket() -> Ticket:
        """Read the ticket."""
        return Ticket(priority=1)

    [ready] = prepare_tools([ticket], [])
    answer = ready.invoke({"type": "tool_call", "id": "1", "name": "ticket", "args": {}})
    assert answer.content == '{"priority": 1}'
