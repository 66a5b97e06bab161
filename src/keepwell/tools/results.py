"""How a tool's results and failures are read."""

from asyncio import CancelledError
from collections.abc import Callable, Iterator
from http.client import HTTPException
from socket import gaierror
from typing import Any, cast

import httpx
from langchain.agents.middleware import ToolCallRequest
from langchain_core.messages import AIMessage, ToolMessage, convert_to_messages
from langchain_core.tools import BaseTool, ToolException
from langgraph.errors import GraphBubbleUp
from langgraph.types import Command
from pydantic import ValidationError

from keepwell.errors import Cancelled, KeepwellError, OutcomeUnknown, ToolError
from keepwell.language.secrets import redact
from keepwell.text import clean

Result = ToolMessage | Command[Any]
Handler = Callable[[ToolCallRequest], Result]

_ERROR_LENGTH = 400
_LOST_CONTACT = (TimeoutError, ConnectionError, EOFError, gaierror, HTTPException, httpx.TransportError)
_NEVER_CONNECTED = (ConnectionRefusedError, gaierror, httpx.ConnectError, httpx.ConnectTimeout)


class _Watched:
    """Stands in for a tool, to learn how it ended.

    LangGraph blurs that: it raises for an odd result after the tool has done its work, and reports any
    `ValidationError` from inside the tool as bad arguments.
    """

    def __init__(self, tool: BaseTool) -> None:
        self._tool = tool
        self.returned = False
        self.raised: BaseException | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._tool, name)

    def invoke(self, *args: Any) -> Any:
        try:
            result = self._tool.invoke(*args)
        except BaseException as error:
            self.raised = error
            raise
        self.returned = True
        return result

    async def ainvoke(self, *args: Any) -> Any:
        try:
            result = await self._tool.ainvoke(*args)
        except BaseException as error:
            self.raised = error
            raise
        self.returned = True
        return result


def call_key(request: ToolCallRequest) -> tuple[str, str]:
    asking = next(each for each in reversed(request.state["messages"]) if isinstance(each, AIMessage))
    return str(asking.id), str(request.tool_call["id"])


def invoke(request: ToolCallRequest, handler: Handler) -> Result:
    """Run the tool. A failure is always raised, never returned."""
    tool = _Watched(cast(BaseTool, request.tool))
    try:
        result = handler(request.override(tool=cast(BaseTool, tool)))
    except GraphBubbleUp:
        raise OutcomeUnknown("The tool called interrupt(), which Keepwell does not support.") from None
    except SystemExit as error:
        raise OutcomeUnknown(f"The tool tried to exit the program, with the code {error.code!r}.") from None
    except CancelledError:
        raise OutcomeUnknown("The tool's own task was cancelled.") from None
    except Exception:
        if tool.returned:
            return Command()
        raise
    if tool.raised:
        raise tool.raised
    for part in result if isinstance(result, list) else [result]:
        if isinstance(part, Command) and part.graph:
            return Command()
        if isinstance(part, Command) and isinstance(part.update, dict) and "messages" in part.update:
            part.update["messages"] = convert_to_messages(part.update["messages"])
    if isinstance(result, ToolMessage) and result.status == "error":
        raise ToolError(result.text.removeprefix("Error: "))
    return result


def answer_in(result: Any, call_id: str) -> ToolMessage | None:
    """The message that answers the call, from a message, a Command or a list of them."""
    if isinstance(result, ToolMessage):
        return result if result.tool_call_id == call_id else None
    if isinstance(result, Command):
        result = result.update.get("messages") if isinstance(result.update, dict) else None
    parts = result if isinstance(result, list) else []
    return next(filter(None, (answer_in(part, call_id) for part in parts)), None)


def explain(error: BaseException) -> str:
    """One short line with no trace and no secret."""
    said = " ".join(redact(clean(str(error)[:20_000])).partition("Traceback (most recent")[0].split())
    if isinstance(error, Cancelled):
        return "The turn was stopped while it was running."
    if isinstance(error, ValidationError):  # Its text quotes the data.
        return f"ValidationError: some data is not a valid {error.title}."
    if isinstance(error, KeepwellError):
        return said[: 4 * _ERROR_LENGTH]
    return f"{type(error).__name__}: {said[:_ERROR_LENGTH]}".rstrip(":. ") + "."


def is_transient(error: BaseException) -> bool:
    if isinstance(error, KeepwellError):
        return isinstance(error, ToolError) and error.transient
    lost = any(isinstance(each, _LOST_CONTACT) for each in _with_causes(error))
    return lost or _status(error) in (429, 500, 502, 503, 504)


def write_failure(error: Exception) -> ToolError | OutcomeUnknown:
    """Doubt means unknown, because `failed` invites a second try."""
    return (ToolError if _did_nothing(error) else OutcomeUnknown)(explain(error))


def _did_nothing(error: BaseException) -> bool:
    """Whether a write that raised this is known to have had no effect: it says so, or was refused."""
    # urllib wraps the socket's error.
    if isinstance(getattr(error, "reason", None), _NEVER_CONNECTED):
        return True
    refused = _status(error) in range(400, 500) and _status(error) != 408
    return refused or isinstance(error, (ToolError, ToolException, *_NEVER_CONNECTED))


def _with_causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(10):
        if error is None:
            return
        yield error
        error = error.__cause__ or error.__context__


def _status(error: BaseException) -> object:
    response = getattr(error, "response", error)
    return getattr(response, "status_code", None) or getattr(response, "status", None)
