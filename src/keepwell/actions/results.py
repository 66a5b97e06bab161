"""How a tool's results and failures are read."""

import re
from collections.abc import Callable, Iterator
from traceback import walk_tb
from typing import Any

from langchain.agents.middleware import ToolCallRequest
from langchain_core.messages import AIMessage, ToolMessage, convert_to_messages
from langgraph.errors import GraphInterrupt
from langgraph.types import Command

from keepwell.errors import Cancelled, KeepwellError, OutcomeUnknown, ToolError
from keepwell.privacy.secrets import redact
from keepwell.text import clean

Result = ToolMessage | Command[Any]
Handler = Callable[[ToolCallRequest], Result]

_ERROR_LENGTH = 400
# Client libraries share no base class for these, but they do share the words.
_LOST_CONTACT = re.compile(
    r"Timeout|Connection|Disconnected|(Transport|Network|Protocol|ChunkedEncoding|Payload|EOF)Error"
    r"|IncompleteRead|BadStatusLine"
)
_NEVER_CONNECTED = ("ConnectionRefusedError", "ConnectError", "ConnectTimeout")


def call_key(request: ToolCallRequest) -> tuple[str, str]:
    asking = next(each for each in reversed(request.state["messages"]) if isinstance(each, AIMessage))
    return str(asking.id), str(request.tool_call["id"])


def invoke(request: ToolCallRequest, handler: Handler) -> Result:
    try:
        result = handler(request)
    except GraphInterrupt:
        raise ToolError("The tool called interrupt(), which Keepwell does not support.") from None
    except SystemExit as error:
        raise ToolError(f"The tool tried to exit the program, with the code {error.code!r}.") from None
    except Exception as error:
        # LangGraph checks what a tool returned after the tool has done its work: that is no failure to run.
        if any(
            frame.f_code.co_name == "_normalize_tool_response" for frame, _ in walk_tb(error.__traceback__)
        ):
            return Command()
        raise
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
    if isinstance(error, KeepwellError):
        return said[: 4 * _ERROR_LENGTH]
    return f"{type(error).__name__}: {said[:_ERROR_LENGTH]}".rstrip(":. ") + "."


def is_transient(error: BaseException) -> bool:
    if isinstance(error, KeepwellError):
        return isinstance(error, ToolError) and error.transient
    # urllib wraps the socket's error.
    lost = _lost_contact(error) or _lost_contact(getattr(error, "reason", None))
    return lost or _status(error) in (429, 500, 502, 503, 504)


def is_unknown(error: BaseException) -> bool:
    """Whether a write that raised this may have taken effect all the same."""
    if isinstance(error, KeepwellError):
        return isinstance(error, OutcomeUnknown | Cancelled)
    if type(error).__name__ in _NEVER_CONNECTED:
        return False
    return any(_lost_contact(each) or _status(each) in (502, 504) for each in _with_causes(error))


def _with_causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(10):
        if error is None:
            return
        yield error
        error = error.__cause__ or error.__context__


def _lost_contact(error: object) -> bool:
    return any(_LOST_CONTACT.search(kind.__name__) for kind in type(error).__mro__)


def _status(error: BaseException) -> object:
    response = getattr(error, "response", error)
    return getattr(response, "status_code", None) or getattr(response, "status", None)
