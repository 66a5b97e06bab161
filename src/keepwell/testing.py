"""A chat model that says what you tell it to, for testing an assistant with no key and no network.

model = ScriptedModel([call("run_code", code="2 + 2"), "It is 4."])
with Assistant(model=model) as assistant:
    assert assistant.user("sam").send("What is 2 + 2?").tool_calls[0].result == "4"
"""

import threading
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolCall
from pydantic import Field

from keepwell.errors import ModelError
from keepwell.models.offline import OfflineModel, call

__all__ = ["ScriptedModel", "call"]

_Answer = str | AIMessage | ToolCall | list[ToolCall] | BaseException
_Responder = Callable[[list[BaseMessage]], _Answer]


class ScriptedModel(OfflineModel):
    """Answers each request with the next item of `script`.

    An item is text, an `AIMessage`, a `call(...)`, a list of calls, an exception to raise, or a function
    of the request's messages that returns one of those. A function in place of the list answers every
    request. `requests` holds the messages of each request, and `tools` the names last offered.
    """

    model_name: str = "scripted"
    requests: list[list[BaseMessage]] = Field(default_factory=list, repr=False, exclude=True)
    tools: list[str] = Field(default_factory=list, repr=False, exclude=True)
    _script: _Responder | deque[_Answer | _Responder]
    _lock: threading.Lock

    def __init__(self, script: Iterable[_Answer | _Responder] | _Responder, **fields: Any) -> None:
        if isinstance(script, str | dict | BaseMessage):
            raise TypeError("The script is a list of answers. Put this one in square brackets.")
        super().__init__(**fields)
        self._script = script if callable(script) else deque(script)
        self._lock = threading.Lock()

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def _answer(self, messages: list[BaseMessage], tools: list[str]) -> AIMessage:
        with self._lock:
            self.requests.append(list(messages))
            self.tools = list(tools)
            item = self._next_item()
        # Outside the lock: a test's function may wait for another request.
        answer = item(messages) if callable(item) else item
        if isinstance(answer, BaseException):
            raise answer
        if isinstance(answer, AIMessage):
            return answer
        if isinstance(answer, str):
            return AIMessage(answer)
        if isinstance(answer, dict | list):
            return AIMessage("", tool_calls=answer if isinstance(answer, list) else [answer])
        raise ModelError(f"The script gave {answer!r}. Give text, an AIMessage, calls or an exception.")

    def _next_item(self) -> _Answer | _Responder:
        if callable(self._script):
            return self._script
        if not self._script:
            raise ModelError(f"The script has no answer for request {len(self.requests)}. Add an item to it.")
        return self._script.popleft()
