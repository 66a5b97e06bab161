"""The `run_code` tool: Python in Monty, an interpreter that has no way to reach the machine."""

import ast
import threading
from datetime import UTC, datetime, timedelta, tzinfo
from typing import TYPE_CHECKING, Annotated, Any
from zoneinfo import ZoneInfo

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool
from pydantic import Field

from keepwell import limits
from keepwell.context import READ_ONLY, TIMEZONE
from keepwell.errors import ToolError

if TYPE_CHECKING:
    from pydantic_monty import TimeZone

SECONDS = 5
SLEEP_SECONDS = 1
MEMORY_MB = 128
# Of printed text, and again of the last value. Both together fit one tool result.
OUTPUT = limits.TOOL_RESULT // 2 - 500
AT_ONCE = 4
MODULES = (
    "base64, bisect, collections, copy, csv, dataclasses, datetime, decimal, functools, hashlib, "
    "itertools, json, math, random, re, statistics, time, typing, unicodedata"
)
_DESCRIPTION = (
    "Run a short Python program. Gives what it printed and the value of its last expression. Use it for "
    "arithmetic, dates, counting, sorting and reshaping text, rather than working those out yourself. Do not "
    "use it to look anything up: it has no files, network or environment, and keeps nothing between calls. "
    f"It is a subset of Python 3.14 with no yield, del, input, numpy or pandas. Modules: {MODULES}. "
    f"Limits: {SECONDS} seconds, {MEMORY_MB} MB."
)
_ADVICE: dict[type[BaseException], str] = {
    TimeoutError: f"A program may run for {SECONDS} seconds and sleep for {SLEEP_SECONDS}. Do less work.",
    MemoryError: f"A program may use {MEMORY_MB} MB. Keep less data.",
    ModuleNotFoundError: f"Use only these modules: {MODULES}.",
    PermissionError: "There are no files here. Put the data in the code.",
    NotImplementedError: "Write it without that feature.",
}


def run_code_tool() -> BaseTool:
    slots = threading.Semaphore(AT_ONCE)

    def run_code(
        code: Annotated[
            str, Field(min_length=1, max_length=limits.MESSAGE, description="The program's source.")
        ],
        config: RunnableConfig,
    ) -> str:
        with slots:
            return _run(code, config.get("configurable", {}).get(TIMEZONE, UTC))

    return StructuredTool.from_function(run_code, description=_DESCRIPTION, metadata={READ_ONLY: True})


def _run(code: str, zone: tzinfo) -> str:
    from pydantic_monty import Monty, MontyError, ResourceLimits

    printed = ""

    def collect(_stream: str, text: str) -> None:
        nonlocal printed
        printed += text[: OUTPUT + 1 - len(printed)]

    bounds = ResourceLimits(
        max_feed_duration_secs=SECONDS, max_total_sleep_secs=SLEEP_SECONDS, max_memory=MEMORY_MB * 2**20
    )
    # A process for each call takes milliseconds. Nothing passes between users, and nothing is left to close.
    with (
        Monty(min_processes=0, max_processes=1, request_timeout=SECONDS + SLEEP_SECONDS + 2) as pool,
        pool.checkout(limits=bounds, os_policy={"timezone": _timezone(zone)}) as session,
    ):
        try:
            shown = session.feed_run(_ending_in_text(code), print_callback=collect)
        except MontyError as error:
            output = f"\nPrinted before that:\n{_cut(printed)}" if printed else ""
            raise ToolError(_explain(error) + output) from None
    parts = [_cut(part) for part in (printed.rstrip("\n"), shown) if part]
    return "\n".join(parts) or "The program ran, but gave no output. Print what you need."


def _ending_in_text(code: str) -> str:
    """Only short text leaves the sandbox: a small list that repeats one long item is vast once written."""
    try:
        last = ast.parse(code).body[-1]
    except (SyntaxError, ValueError, RecursionError, MemoryError, IndexError):
        last = None  # Monty says what is wrong, or knows syntax that this Python does not.
    if not isinstance(last, ast.Expr):
        return f"{code}\n\nNone"
    lines = code.encode().splitlines(keepends=True)
    line = lines[last.lineno - 1]
    lines[last.lineno - 1] = line[: last.col_offset] + b"_last = " + line[last.col_offset :]
    return f"{b''.join(lines).decode()}\nNone if _last is None else f'{{_last}}'[:{OUTPUT + 1}]"


def _timezone(zone: tzinfo) -> "str | TimeZone":
    if isinstance(zone, ZoneInfo) and zone.key not in (None, "local"):
        return zone.key
    return {"offset_seconds": int((datetime.now(zone).utcoffset() or timedelta()).total_seconds())}


def _cut(text: str) -> str:
    return text if len(text) <= OUTPUT else f"{text[:OUTPUT]}\n[Cut at {OUTPUT:,} characters. Print less.]"


def _explain(error: Any) -> str:
    from pydantic_monty import MontyCrashedError, MontyRuntimeError, MontySyntaxError

    if isinstance(error, MontyCrashedError) and error.timed_out:
        return f"TimeoutError: the program was stopped. {_ADVICE[TimeoutError]}"
    if not isinstance(error, MontyRuntimeError | MontySyntaxError):
        return "The interpreter stopped before the program ended. Try a simpler program."
    frames = error.traceback()
    line = f" (line {frames[-1].line})" if frames else ""
    advice = _ADVICE.get(type(error.exception()), "Correct the code and run it again.")
    return f"{error.display('type-msg')[:500].rstrip('.')}{line}. {advice}"
