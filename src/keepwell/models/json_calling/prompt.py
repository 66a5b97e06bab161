"""Tools and their results as plain text, for a model that cannot call tools well by itself.

Choosing a tool, filling in its arguments and replying share all but the end of their prompt. A server then
reads the conversation once, which on a CPU is most of the cost.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage

from keepwell.context import BEST_MATCH, MEMORY, NO_MATCH, status_of
from keepwell.language.speech import is_pleasantry
from keepwell.language.text import sentences
from keepwell.models.json_calling.schema import NO_TOOL, ToolSpec

# A second kind that needs no tool. Without it, a request for ideas is taken for a question about work.
SUGGEST = "suggestion wanted"
_QUESTION = "What kind of message is that?"
# What Keepwell adds to a request: memories and mentions, or a summary.
_RECALLED = re.compile(r"<(user_\w+)>\n.*?</\1>\n*", re.DOTALL)
_SUMMARY = re.compile(r"(?=<earlier_conversation>)")

# A small model names a kind of message more reliably than a tool. Offered three names that begin with
# "search", it searches for a statement. The application's own tools keep their names, which have no space.
_KINDS = {
    "search_docs": (
        "work question",
        "about work or this company: its rules, benefits, IT, office and products",
    ),
    "save_memory": ("personal fact", "the user tells you a lasting fact about their life, a taste or a wish"),
    "search_memory": ("personal question", "the user asks what you know or remember about them"),
    "forget_memory": ("forget this", "the user asks you to forget or delete something about them"),
    "search_conversations": ("earlier chat", "the user asks what was said or suggested on another day"),
    "run_code": ("math problem", "arithmetic, dates and unit conversions, as a Python expression"),
    "send_message": ("send email", "write to an email address"),
    "web_search": ("news search", "news, weather, prices, sport and other public facts"),
    NO_TOOL: (NO_TOOL, "greetings, thanks, moods, and writing or correcting text"),
    SUGGEST: (SUGGEST, "the user wants an idea: what to eat, buy, see or do"),
}
# A small model takes an example's facts for the user's. These state none: they have gaps instead.
_EXAMPLES = (
    ("I am ...", "save_memory"),
    ("Can I bring a guest?", "search_docs"),
    ("Write a story about my ...", NO_TOOL),
    ("Divide 9 by 4.", "run_code"),
    ("My ... is called ...", "save_memory"),
    ("What is in the news?", "web_search"),
    ("Do you remember my ...?", "search_memory"),
    ("What should I read next?", SUGGEST),
    ("In future, always answer ...", "save_memory"),
    ("Which ... did you suggest last time?", "search_conversations"),
    ("How do I get a new ... at work?", "search_docs"),
    ("Tell ...@... that ...", "send_message"),
    ("Correct this sentence: ...", NO_TOOL),
    ("I really like ...", "save_memory"),
    ("Forget my ...", "forget_memory"),
    ("See you later.", NO_TOOL),
    ("Tell me what you know about me.", "search_memory"),
    ("Name one good ... for me.", SUGGEST),
    ("I can't ... any more.", "save_memory"),
    ("What can you do?", NO_TOOL),
    ("Oh well, thanks.", NO_TOOL),
)


def kind_of(tool: str) -> str:
    return _KINDS[tool][0] if tool in _KINDS else tool


@dataclass(frozen=True)
class Step:
    """A tool call of this turn, with how it ended."""

    tool: str
    args: dict[str, object]
    failed: bool
    action_status: str | None
    saved: bool
    no_match: bool


@dataclass
class ChatHistory:
    """The messages of one request, sorted by who is the source of each."""

    system: str = ""
    recalled: str = ""
    best_match: str | None = None
    # Pairs of role and text before the user's newest message, and from it on.
    earlier: list[tuple[str, str]] = field(default_factory=list)
    this_turn: list[tuple[str, str]] = field(default_factory=list)
    user_messages: list[str] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)

    @classmethod
    def of(cls, messages: Sequence[BaseMessage]) -> "ChatHistory":
        history, calls = cls(), {}
        for message in messages:
            if isinstance(message, SystemMessage):
                history.system = f"{history.system}\n\n{history._without_recall(message.text)}".strip()
            elif isinstance(message, AIMessage):
                calls = {call["id"]: call["args"] for call in message.tool_calls}
                history.this_turn += [("assistant", message.text)] * bool(message.text)
            elif isinstance(message, ToolMessage):
                history._add_result(message, calls.get(message.tool_call_id, {}))
            else:
                history.user_messages.append(history._without_recall(message.text))
                history.best_match = message.response_metadata.get(BEST_MATCH)
                history.earlier += history.this_turn
                history.this_turn, history.steps = [("user", history.request)], []
        return history

    @property
    def request(self) -> str:
        return self.user_messages[-1] if self.user_messages else ""

    @property
    def text(self) -> str:
        """All that the application, the user and the tools supplied."""
        return "\n".join([self.system, self.recalled, *(text for _, text in self.earlier + self.this_turn)])

    @property
    def closest_fact(self) -> str | None:
        """Read from its line, so that whatever a guard has hidden there stays hidden."""
        line = rf"^- \[{re.escape(self.best_match or '')}\] (.*) \(.*\)$"
        return found[1] if (found := re.search(line, self.recalled, re.MULTILINE)) else None

    def _without_recall(self, text: str) -> str:
        self.recalled += "".join(f"{found[0].strip()}\n" for found in _RECALLED.finditer(text))
        return _RECALLED.sub("", text).strip()

    def _add_result(self, message: ToolMessage, args: dict[str, object]) -> None:
        artifact = message.artifact if isinstance(message.artifact, dict) else {}
        saved = artifact.get(MEMORY, {}).get("status") == "saved"
        failed, no_match = message.status == "error", message.text.startswith(NO_MATCH)
        self.steps.append(Step(str(message.name), args, failed, status_of(message), saved, no_match))
        shown = ", ".join(f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in args.items())
        # Results travel in the user's turn, so none may close its block and speak as the user.
        result = message.text.replace("</tool_result", "<\\/tool_result")
        self.this_turn.append(
            ("user", f"You ran {message.name}({shown}).\n<tool_result>\n{result}\n</tool_result>")
        )


def to_choose(history: ChatHistory, specs: Sequence[ToolSpec]) -> list[BaseMessage]:
    if history.steps:
        return render(history, specs, f'What else did I ask for? If nothing, choose "{NO_TOOL}".')
    # A small model takes recalled facts for the request, so its first choice is made without them.
    return render(history, specs, _QUESTION, recall=False)


def to_reply(history: ChatHistory, specs: Sequence[ToolSpec], note: str) -> list[BaseMessage]:
    # A small model overlooks the list of memories. Told all of it again, it drags every fact into the reply.
    reminder = (fact := history.closest_fact) and f'If it helps, remember what I told you: "{fact}"'
    if history.steps and history.steps[-1].action_status == "rejected":
        note = "I cancelled that, so it was not done. Tell me briefly that it is cancelled."
    elif history.steps and history.steps[-1].tool == "save_memory" and len(sentences(history.request)) == 1:
        outcome = "that you will remember it" if history.steps[-1].saved else "why that was not saved"
        note = f"Tell me in a few words {outcome}."
    elif reminder and any(step.no_match for step in history.steps):
        # The search may have been needless, or the question may be one that only the documents could answer.
        note = f"Now reply to me briefly. {reminder} Do not guess at the company's rules."
    elif history.steps:
        note = note or "Now reply to me briefly."
    elif reminder and not is_pleasantry(history.request):
        note = note or f"Reply briefly to that. {reminder}"
    elif history.recalled:
        note = note or "Reply briefly, and use what you know about me."
    return render(history, specs, note)


def render(
    history: ChatHistory, specs: Sequence[ToolSpec], closing: str, recall: bool = True
) -> list[BaseMessage]:
    # What differs between users goes after the examples, so that all share the cached start.
    rules, *summary = _SUMMARY.split(history.system, maxsplit=1)
    system = f"{rules.strip()}\n\n{_guide(specs)}".strip()
    lines = [*_examples(specs), *(("user", text) for text in summary), *history.earlier]
    lines += [("user", history.recalled.strip() if recall else ""), *history.this_turn, ("user", closing)]
    messages: list[BaseMessage] = [SystemMessage(system)] if system else []
    # Some templates refuse two messages of one role in a row.
    for role, run in groupby((line for line in lines if line[1]), key=lambda line: line[0]):
        messages.append((HumanMessage if role == "user" else AIMessage)("\n\n".join(text for _, text in run)))
    return messages


def _guide(specs: Sequence[ToolSpec]) -> str:
    names = [*(spec.name for spec in specs), NO_TOOL, SUGGEST]
    known = [f"- {kind}: {brief}" for name, (kind, brief) in _KINDS.items() if name in names]
    own = [spec.summary for spec in specs if spec.name not in _KINDS]
    return "\n".join(["Kinds of message:", *known, *own]) if specs else ""


def _examples(specs: Sequence[ToolSpec]) -> list[tuple[str, str]]:
    """As turns, because a small model takes little notice of examples in the system message."""
    names = [*(spec.name for spec in specs), NO_TOOL, SUGGEST]
    # The application's own tools have no examples, so the first sentence of each description stands in.
    own = [
        (text, spec.name)
        for spec in specs
        if spec.name not in _KINDS
        for text in sentences(spec.description)[:1]
    ]
    lines = []
    for text, name in (*own, *_EXAMPLES):
        if name in names:
            lines += [("user", f"{text}\n\n{_QUESTION}"), ("assistant", json.dumps({"kind": kind_of(name)}))]
    # The last shows that a message without the question gets a reply.
    return [*lines, ("user", "Let's start."), ("assistant", '{"reply": "How can I help?"}')] if specs else []
