"""Tools and their results as plain text, for a model whose chat template has no place for them.

Choosing a tool, filling in its arguments and replying share every token but the last few. A server then
reads the conversation once, which on a CPU is most of the cost.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage

from keepwell.context import status_of
from keepwell.language.text import sentences
from keepwell.models.json_calling.schema import NO_TOOL, ToolSpec

_RECALLED = "</user_memory>\n\n"

_PERSONAL = re.compile(r"\n\n(?=<user_memory>\n|<earlier_conversation>)")
QUESTION = "Which tool?"

# A small model does better with one line than with a built-in tool's full description.
_BRIEFS = {
    "search_docs": "questions about the company, its policies, benefits and products",
    "save_memory": "the user tells you a fact about themselves, or a preference",
    "search_memory": "the user asks what you know about them",
    "forget_memory": "the user asks you to forget a fact",
    "search_conversations": "questions about an earlier chat",
    "run_code": "arithmetic, as a Python expression",
    "send_message": "send an email",
    "web_search": "news and other public facts",
    NO_TOOL: "greetings, thanks and creative writing",
}
# A small model takes an example's facts for the user's. These state none: they have gaps instead.
EXAMPLES = (
    ("I am ...", "save_memory"),
    ("Can I bring a guest?", "search_docs"),
    ("Write a story.", NO_TOOL),
    ("Divide 9 by 4.", "run_code"),
    ("What is in the news?", "web_search"),
    ("I prefer ...", "save_memory"),
    ("What did you say last time?", "search_conversations"),
)


@dataclass(frozen=True)
class Step:
    """A tool call of this turn, with what came back."""

    tool: str
    args: dict[str, object]
    result: str
    failed: bool
    action_status: str | None


@dataclass
class ChatHistory:
    """The messages of one request, sorted by who is the source of each."""

    system: str = ""
    # Pairs of role and text, up to and including the results of this turn's tools.
    lines: list[tuple[str, str]] = field(default_factory=list)
    # The user's own words, oldest first, without the memories that were recalled beside them.
    user_messages: list[str] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)

    @classmethod
    def of(cls, messages: Sequence[BaseMessage]) -> "ChatHistory":
        history = cls()
        calls = {}
        for message in messages:
            if isinstance(message, SystemMessage):
                history.system = f"{history.system}\n\n{message.text}".strip()
            elif isinstance(message, AIMessage):
                calls = {call["id"]: call for call in message.tool_calls}
                if message.text:
                    history.lines.append(("assistant", message.text))
            elif isinstance(message, ToolMessage):
                call = calls.get(message.tool_call_id)
                tool, args = (call["name"], call["args"]) if call else (message.name or "tool", {})
                history._add_step(
                    Step(tool, args, message.text, message.status == "error", status_of(message))
                )
            else:
                history._add_message(message.text)
        return history

    @property
    def request(self) -> str:
        return self.user_messages[-1] if self.user_messages else ""

    @property
    def text(self) -> str:
        """All that the application, the user and the tools supplied."""
        return "\n".join([self.system, *(text for _, text in self.lines)])

    def _add_message(self, text: str) -> None:
        words = text.split(_RECALLED, 1)[-1]
        self.user_messages.append(words.replace("’", "'"))  # Phones type a curly apostrophe.
        self.steps = []
        self.lines.append(("user", text.strip()))

    def _add_step(self, step: Step) -> None:
        self.steps.append(step)
        args = ", ".join(f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in step.args.items())
        # Results travel in the user's turn, so none may close its block and speak as the user.
        result = step.result.replace("</tool_result", "<\\/tool_result")
        self.lines.append(("user", f"You ran {step.tool}({args}).\n<tool_result>\n{result}\n</tool_result>"))


def render(history: ChatHistory, specs: Sequence[ToolSpec], closing: str) -> list[BaseMessage]:
    system, lines = history.system, history.lines
    if specs:
        # What differs between users goes after the examples, so that all share the cached start.
        rules, personal = _PERSONAL.split(system, maxsplit=1) if _PERSONAL.search(system) else (system, "")
        system = f"{rules}\n\n{_guide(specs)}".strip()
        lines = [*_examples(specs), ("user", personal), *lines]
    messages: list[BaseMessage] = [SystemMessage(system)] if system else []
    # Some templates refuse two messages of one role in a row.
    for role, run in groupby([*lines, ("user", closing)], key=lambda line: line[0]):
        if text := "\n\n".join(text for _, text in run if text):
            messages.append(HumanMessage(text) if role == "user" else AIMessage(text))
    return messages


def _guide(specs: Sequence[ToolSpec]) -> str:
    names = [*(spec.name for spec in specs), NO_TOOL]
    known = [f"- {name}: {brief}" for name, brief in _BRIEFS.items() if name in names]
    return "\n".join(["Tools:", *known, *(_describe(spec) for spec in specs if spec.name not in _BRIEFS)])


def _examples(specs: Sequence[ToolSpec]) -> list[tuple[str, str]]:
    """As turns, because a small model takes little notice of examples in the system message."""
    names = [*(spec.name for spec in specs), NO_TOOL]
    # The application's own tools have no examples, so the first sentence of each description stands in.
    own = [
        (text, spec.name)
        for spec in specs
        if spec.name not in _BRIEFS
        for text in sentences(spec.description)[:1]
    ]
    lines = []
    for text, name in (*EXAMPLES, *own):
        if name in names:
            lines += [("user", f"{text}\n\n{QUESTION}"), ("assistant", json.dumps({"tool": name}))]
    # The last shows that a message without the question is answered in words.
    return [*lines, ("user", "Let's start."), ("assistant", "How can I help?")]


def _describe(spec: ToolSpec) -> str:
    fields = ", ".join(spec.parameters.get("properties", {}))
    return " ".join(f"- {spec.name}({fields}): {spec.description} {' '.join(spec.notes)}".split())
