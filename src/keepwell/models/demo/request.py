"""What the demo model's rules can read in a request, and how they call tools."""

import re
from collections import defaultdict
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolCall, ToolMessage

from keepwell.language.text import terms, words
from keepwell.models.offline import call

_OPEN, _CLOSE = "<user_memory>", "</user_memory>"
_COURTESY = re.compile(
    r"(?:(?:hi|hello|hey|ok|okay|oh|so|well|also|and|but|then|now|please|actually|by the way|btw|fyi|thanks"
    r"|just so you know|(?:can|could|would|will) you|I(?:'d like| would like| want| need) you to"
    r"|I(?:'d like| would like| want| need) to(?: know|(?= e-?mail| forget))|I wonder)[,:!]? +)*",
    re.IGNORECASE,
)
_CONTINUES = re.compile(r"(?:and|what about|how about|what if|tell me more)\b", re.IGNORECASE)
_POINTS_BACK = frozenset({"it", "that", "they", "them", "those", "these"})


class NeedsTools(Exception):
    def __init__(self, calls: list[ToolCall]) -> None:
        self.calls = calls


class Result(NamedTuple):
    text: str
    failed: bool

    @property
    def problem(self) -> str:
        return self.text.removeprefix("Error: ").strip()


class DemoTurn:
    def __init__(self, messages: list[BaseMessage], tools: list[str]) -> None:
        spoken = [index for index, message in enumerate(messages) if isinstance(message, HumanMessage)]
        start = spoken[-1] if spoken else 0
        self.tools = tools
        said, recalled = _without_memories(messages[start].text if spoken else "")
        self.said = said.replace("’", "'").strip()
        system = "\n".join(message.text for message in messages if isinstance(message, SystemMessage))
        self.memories = list(dict.fromkeys(_without_memories(system)[1] + recalled))
        self.said_before = [messages[index].text.replace("’", "'")[:1000] for index in spoken[:-1]]
        replies = [each.text for each in messages[:start] if isinstance(each, AIMessage) and each.text]
        self.last_reply = replies[-1] if replies else ""
        self._results = _results_by_tool(messages[start:])

    def use(self, tool: str, **args: Any) -> Result:
        return self.use_each(tool, [args])[0]

    def use_each(self, tool: str, calls: list[dict[str, Any]]) -> list[Result]:
        """The results of these calls. Until they have been made, this ends the request by making them."""
        if tool not in self.tools:
            return [Result(f"the {tool} tool is not available in this conversation.", True)] * len(calls)
        unread = self._results[tool]
        if len(unread) < len(calls):
            raise NeedsTools([call(tool, **args) for args in calls[len(unread) :]])
        self._results[tool] = unread[len(calls) :]
        return unread[: len(calls)]

    def leans_on(self, request: str) -> str:
        """The earlier message that a short follow-up continues, or "" if the request stands alone."""
        if not _follows_up(request):
            return ""
        whole = (said for said in reversed(self.said_before) if terms(said) and not _follows_up(said))
        return next(whole, "")


def bare(sentence: str) -> str:
    """A sentence less its opening courtesies and closing punctuation."""
    text = " ".join(sentence.split()).rstrip(".!?")
    opening = _COURTESY.match(text)
    return re.sub(r",? please$", "", text[opening.end() if opening else 0 :])


def _follows_up(request: str) -> bool:
    size = len(terms(request))
    points_back = not _POINTS_BACK.isdisjoint(words(request))
    return size == 0 or (size <= 3 and bool(_CONTINUES.match(request))) or (size <= 2 and points_back)


def _without_memories(text: str) -> tuple[str, list[str]]:
    before, opened, rest = text.rpartition(f"{_OPEN}\n")
    block, closed, _ = rest.partition(_CLOSE)
    if not (opened and closed):
        return text, []
    return before, [line[2:] for line in block.splitlines() if line.startswith("- ")]


def _results_by_tool(messages: list[BaseMessage]) -> defaultdict[str, list[Result]]:
    answers = {message.tool_call_id: message for message in messages if isinstance(message, ToolMessage)}
    results = defaultdict(list)
    for message in messages:
        for made in message.tool_calls if isinstance(message, AIMessage) else []:
            if answer := answers.get(made["id"] or ""):
                results[made["name"]].append(Result(answer.text, answer.status == "error"))
    return results
