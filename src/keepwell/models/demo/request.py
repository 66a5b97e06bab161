"""What the demo model's rules can read in a request, and how they call tools."""

import re
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolCall, ToolMessage

from keepwell.models.offline import call

_MEMORY_BLOCK = re.compile(r"<user_memory>\n(.*?)</user_memory>", re.DOTALL)
_ANY_BLOCK = re.compile(r"<(user_memory|user_mentions)>\n.*?</\1>", re.DOTALL)
# The id and the text of a memory that still holds.
MEMORY_LINE = re.compile(r"^- \[([^\]]+)\] (.+) \((?![^()]*no longer true)[^()]+\)$", re.MULTILINE)
_COURTESY = re.compile(
    r"^(?:(?:hi|hello|ok|also|and|now|please|actually|(?:can|could|would) you)[,!]? )+|,? please$", re.I
)


class NeedsTools(Exception):
    def __init__(self, calls: list[ToolCall]) -> None:
        self.calls = calls


class Request:
    def __init__(self, messages: list[BaseMessage], tools: list[str]) -> None:
        asked = [index for index, each in enumerate(messages) if isinstance(each, HumanMessage)] or [0]
        before, turn = messages[: asked[-1]], messages[asked[-1] :]
        self.tools = tools
        self.text = _ANY_BLOCK.sub("", turn[0].text).replace("’", "'").strip()
        self.last_question = messages[asked[-2]].text[:200] if len(asked) > 1 else ""
        self.last_reply = next((each.text for each in before[::-1] if each.type == "ai" and each.text), "")
        blocks = "".join(_MEMORY_BLOCK.findall(messages[0].text + turn[0].text))
        self.memories: list[str] = list(dict(MEMORY_LINE.findall(blocks)).values())
        results = {each.tool_call_id: each for each in turn if isinstance(each, ToolMessage)}
        calls = [made["id"] for each in turn if isinstance(each, AIMessage) for made in each.tool_calls]
        self._unread = [results[call_id] for call_id in calls if call_id in results]

    def use(self, tool: str, **args: Any) -> ToolMessage:
        return self.use_each(tool, [args])[0]

    def use_each(self, tool: str, calls: list[dict[str, Any]]) -> list[ToolMessage]:
        """The results of these calls. Until they have been made, this ends the request by making them."""
        if tool not in self.tools:
            return [ToolMessage(f"{tool} is off here.", tool_call_id="", status="error")] * len(calls)
        results, self._unread = self._unread[: len(calls)], self._unread[len(calls) :]
        if len(results) < len(calls):
            raise NeedsTools([call(tool, **args) for args in calls[len(results) :]])
        return results


def bare(sentence: str) -> str:
    """A sentence less its courtesies and closing punctuation."""
    return _COURTESY.sub("", " ".join(sentence.split()).rstrip(".!?"))
