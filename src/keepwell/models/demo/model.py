"""The demo model: fixed rules that choose tool calls and word answers from their results.

It knows no facts and keeps no state. Each request replays the rules over the turn so far: a rule that
needs a tool's result which is not there yet ends the request with that call.
"""

import re

from langchain_core.messages import AIMessage, BaseMessage

from keepwell.language.text import sentences, terms
from keepwell.models.demo import documents as demo_documents
from keepwell.models.demo import email as demo_email
from keepwell.models.demo import memory as demo_memory
from keepwell.models.demo import sums as demo_sums
from keepwell.models.demo.facts import stated_facts
from keepwell.models.demo.request import DemoTurn, NeedsTools, bare
from keepwell.models.offline import OfflineModel

# Each takes up to three model calls, and a turn has twenty.
_MOST_REQUESTS = 5
_LONGEST_MESSAGE = 4000
_SUMMARY_LINES = 40
_ABILITIES = (
    "I am the demo model, a set of fixed rules. I can remember or forget what you tell me about yourself, "
    "quote your documents, do a sum, and propose an email."
)
_NEXT_REQUEST = re.compile(
    r"(?:[,;] (?:(?:and|but|so|then) )*| (?:(?:and|then) )+)"
    r"(?=(?:please )?(?:e-?mail|send|forget|suggest|recommend) |(?:what|which|how)(?:'s| \w+ ).*\?)",
    re.IGNORECASE,
)
_SMALL_TALK = {
    r"(?:hi|hello|hey|good \w+)(?: there)?|help|how are you|who are you|what (?:are you|can you do)": (
        f"Hello. {_ABILITIES}"
    ),
    r"are you (?:still )?there": "Yes, I am here.",
    r"(?:(?:ok|okay|great),? )?(?:thanks|thank you|cheers)(?: a lot| very much)?": "You are welcome.",
    r"ok|okay|yes|no|sure|great|good|bye|goodbye|never mind|forget it": "All right.",
}
_NEEDS_IDEAS = re.compile(
    r"(?:suggest|recommend|plan|write|draft|invent|translate)\b|.*\b(?:suggestions?|ideas?|joke|poem)\b"
    r"|what (?:should|shall) I (?:eat|drink|cook|have|read|watch|wear)\b|.*\byou (?:suggest|recommend)\b",
    re.IGNORECASE,
)


class DemoModel(OfflineModel):
    model_name: str = "demo"

    @property
    def _llm_type(self) -> str:
        return "demo"

    def _answer(self, messages: list[BaseMessage], tools: list[str]) -> AIMessage:
        if not tools and len(messages) == 2 and messages[0].text.startswith("Summarise"):
            return AIMessage(_summary(messages[1].text))
        try:
            return AIMessage(_reply(DemoTurn(messages, tools)))
        except NeedsTools as need:
            return AIMessage("", tool_calls=need.calls)


def _summary(conversation: str) -> str:
    """Rules cannot condense, so this keeps the earlier summary and what the user said, newest last."""
    earlier, _, rest = conversation.rpartition("</earlier_conversation>")
    lines = [line for line in earlier.splitlines() if line.startswith("The user said: ")]
    lines += [f"The user said: {said[:200]}" for said in re.findall(r"^user: (.+)", rest, re.MULTILINE)]
    return "\n".join(lines[-_SUMMARY_LINES:]) or "The user said nothing new."


def _reply(turn: DemoTurn) -> str:
    if len(turn.said) > _LONGEST_MESSAGE:
        return f"That is more than the {_LONGEST_MESSAGE:,} characters that my rules read. {_ABILITIES}"
    facts, requests = [], []
    for part in _parts(turn.said):
        stated = stated_facts(part)
        facts += stated
        requests += [] if stated else [part]
    if facts or len(requests) > 1:
        requests = [request for request in requests if not _small_talk(request)]
    answers = [demo_memory.save(turn, facts)] if facts else []
    # Beside a question or a fact, a remark such as "That is odd." is not a search of its own.
    asked = [request for request in requests if _asks(request)]
    for request in (asked or ([] if facts else [" ".join(requests)]))[:_MOST_REQUESTS]:
        turn.last_reply = _answer_request(turn, request)
        answers.append(turn.last_reply)
    if len(asked) > _MOST_REQUESTS:
        answers.append(f"I take {_MOST_REQUESTS} requests at a time. Send the rest again.")
    return "\n\n".join(answers)


def _parts(said: str) -> list[str]:
    """Sentences, cut where a second request starts. The words of an email stay in one piece."""
    parts = [part for sentence in sentences(said) for part in _NEXT_REQUEST.split(sentence)]
    for index, part in enumerate(parts):
        if demo_email.dictates(part):
            return [*parts[:index], said[said.index(part) :]]
    return parts


def _asks(request: str) -> bool:
    remark = re.match(r"(?:I|my|we|it|that|this|the|there)\b", bare(request), re.IGNORECASE)
    return request.endswith("?") or not remark


def _answer_request(turn: DemoTurn, request: str) -> str:
    if answer := _small_talk(request):
        return answer
    for rule in (demo_email.send, demo_memory.forget, demo_sums.calculate, _decline, demo_memory.recall):
        if answer := rule(turn, request):
            return answer
    if not terms(request) and not turn.leans_on(request):
        return _ABILITIES
    return demo_documents.answer(turn, request)


def _small_talk(request: str) -> str | None:
    text = request.strip(" .!?").lower()
    return next((answer for pattern, answer in _SMALL_TALK.items() if re.fullmatch(pattern, text)), None)


def _decline(turn: DemoTurn, request: str) -> str | None:
    if not _NEEDS_IDEAS.match(bare(request)):
        return None
    answer = "I cannot think that up: I am the demo model, not a language model."
    if turn.memories:
        answer += f" A real one would be given what I have on record{demo_memory.listed(turn.memories)}"
    return answer
