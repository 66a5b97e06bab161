"""Tools and their results as plain text, for a model whose chat template has no place for them.

Choosing a tool and writing the reply share every token but the last few. A server then reads the
conversation once, which on a CPU is most of the cost.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage

from keepwell.models.json_schema import NO_TOOL, Offer

_RECALLED = "\n\n<user_memory>"

# A small model does better with one line and a few patterns than with a built-in tool's full description.
# The patterns have gaps where facts would go, so that there is no fact to copy.
_BRIEFS = {
    "search_docs": (
        "any question about the company: its policies, rules, benefits, products and how to do things",
        ["What is the policy on ...?", "How do I ...?", "Am I allowed to ...?"],
    ),
    "save_memory": (
        "the user states a lasting fact about themselves, or a preference",
        ["I prefer ...", "My ... is ...", "Remember that ...", "From now on, ..."],
    ),
    "search_memory": ("the user asks about themselves", ["What is my ...?"]),
    "forget_memory": ("the user asks you to forget or delete a fact", ["Forget ..."]),
    "search_conversations": ("the user asks about an earlier chat", ["What did we say about ...?"]),
    "run_code": ("any arithmetic, as a Python expression", ["What is ... times ...?"]),
    "send_message": ("send an email to an address", ["Tell ...@... that ..."]),
    "web_search": ("news, weather and other public facts", ["What is the latest on ...?"]),
}
_DECLINE = ("greetings, thanks, small talk and writing", ["Hello", "Thank you", "Write ..."])


@dataclass(frozen=True)
class Step:
    """A tool call of this turn, with what came back."""

    tool: str
    args: dict[str, object]
    result: str
    failed: bool


@dataclass
class Conversation:
    """The messages of one request, sorted by who is the source of each."""

    system: str = ""
    # Pairs of role and text, up to and including the results of this turn's tools.
    lines: list[tuple[str, str]] = field(default_factory=list)
    # The user's own words, oldest first, without the memories that were recalled beside them.
    said: list[str] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)

    @classmethod
    def of(cls, messages: Sequence[BaseMessage]) -> "Conversation":
        conversation = cls()
        calls = {}
        for message in messages:
            if isinstance(message, SystemMessage):
                conversation.system = f"{conversation.system}\n\n{message.text}".strip()
            elif isinstance(message, AIMessage):
                calls = {call["id"]: call for call in message.tool_calls}
                if message.text:
                    conversation.lines.append(("assistant", message.text))
            elif isinstance(message, ToolMessage):
                call = calls.get(message.tool_call_id)
                tool, args = (call["name"], call["args"]) if call else (message.name or "tool", {})
                conversation._add_step(Step(tool, args, message.text, message.status == "error"))
            else:
                conversation._add_message(message.text)
        return conversation

    @property
    def request(self) -> str:
        return self.said[-1] if self.said else ""

    def _add_message(self, text: str) -> None:
        words, tag, recalled = text.rpartition(_RECALLED) if _RECALLED in text else (text, "", "")
        self.said.append(words)
        self.steps = []
        # The user's words go last, next to the question that is asked about them.
        self.lines.append(("user", f"{tag}{recalled}\n\n{words}".strip()))

    def _add_step(self, step: Step) -> None:
        self.steps.append(step)
        args = ", ".join(f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in step.args.items())
        # Results travel in the user's turn, so none may close its block and speak as the user.
        result = step.result.replace("</tool_result", "<\\/tool_result")
        self.lines.append(("user", f"You ran {step.tool}({args}).\n<tool_result>\n{result}\n</tool_result>"))


def to_choose(conversation: Conversation, offers: Sequence[Offer]) -> list[BaseMessage]:
    question = f'If that is enough to reply, choose "{NO_TOOL}". ' if conversation.steps else ""
    return _render(conversation, offers, f"{question}Which tool fits this message? Answer in JSON.")


def to_reply(conversation: Conversation, offers: Sequence[Offer]) -> list[BaseMessage]:
    closing = "Now reply to my message in a few plain sentences, from these results only."
    return _render(conversation, offers, closing if conversation.steps else "")


def _render(conversation: Conversation, offers: Sequence[Offer], closing: str) -> list[BaseMessage]:
    # What changes least comes first: memories and summaries are at the end of the system text.
    system = "\n\n".join(filter(None, [_guide(offers), conversation.system]))
    messages: list[BaseMessage] = [SystemMessage(system)] if system else []
    lines = [*conversation.lines, ("user", closing)] if closing else conversation.lines
    # Some templates refuse two messages of one role in a row.
    for role, run in groupby(lines, key=lambda line: line[0]):
        text = "\n\n".join(text for _, text in run)
        messages.append(HumanMessage(text) if role == "user" else AIMessage(text))
    return messages


def _guide(offers: Sequence[Offer]) -> str:
    if not offers:
        return ""
    known = [offer for offer in offers if offer.name in _BRIEFS]
    patterns = [(pattern, offer.name) for offer in known for pattern in _BRIEFS[offer.name][1]]
    patterns += [(pattern, NO_TOOL) for pattern in _DECLINE[1]]
    return "\n".join(
        [
            "Tools, and when to choose each:",
            *(f"- {offer.name}: {_BRIEFS[offer.name][0]}" for offer in known),
            *(_describe(offer) for offer in offers if offer not in known),
            f"- {NO_TOOL}: {_DECLINE[0]}",
            "",
            "Examples:",
            *(f'{pattern} {{"tool": "{name}"}}' for pattern, name in patterns),
        ]
    )


def _describe(offer: Offer) -> str:
    fields = offer.parameters.get("properties", {})
    notes = [f"{name}: {kind['description']}" for name, kind in fields.items() if "description" in kind]
    return " ".join(f"- {offer.name}({', '.join(fields)}): {offer.description} {' '.join(notes)}".split())
