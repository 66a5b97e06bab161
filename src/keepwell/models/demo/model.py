"""The demo model: fixed rules that choose tool calls and word answers from their results.

It knows no facts and keeps no state. Each request replays the rules over the turn so far: a rule that
needs a tool's result which is not there yet ends the request with that call.
"""

import re

from langchain_core.messages import AIMessage, BaseMessage

from keepwell.language.text import sentences, terms
from keepwell.models.demo import documents, email, memory, sums
from keepwell.models.demo.request import NeedsTools, Request, bare
from keepwell.models.offline import OfflineModel

# All that its rules ever call.
TOOLS = frozenset(
    {"save_memory", "search_memory", "forget_memory", "search_docs", "run_code", "send_message"}
)
_LONGEST_MESSAGE = 4000
_MOST_QUESTIONS = 5
_SUMMARY_LINES = 40
_ABILITIES = (
    "I am the demo model, a set of fixed rules. I can remember or forget what you tell me about yourself, "
    f"quote your documents, do a sum, and propose an email. I read up to {_LONGEST_MESSAGE:,} characters "
    f"and {_MOST_QUESTIONS} questions at a time."
)
_SMALL_TALK = re.compile(r"(?:hi|hello|hey)(?: there)?|help|thanks|thank you|ok|what can you do", re.I)
_NEEDS_IDEAS = re.compile(r"(?:suggest|recommend|plan|write|draft|translate|what should I)\b", re.I)


class DemoModel(OfflineModel):
    model_name: str = "demo"

    @property
    def _llm_type(self) -> str:
        return "demo"

    def _answer(self, messages: list[BaseMessage], tools: list[str]) -> AIMessage:
        if not tools and len(messages) == 2 and messages[0].text.startswith("Summarise"):
            # Rules cannot condense, so a summary is the latest things that the user said.
            said = re.findall(r"^(?:user|The user said): (.{1,200})", messages[1].text, re.MULTILINE)
            lines = [f"The user said: {each}" for each in said[-_SUMMARY_LINES:]]
            return AIMessage("\n".join(lines) or "The user said nothing new.")
        try:
            return AIMessage(_reply(Request(messages, tools)))
        except NeedsTools as need:
            return AIMessage("", tool_calls=need.calls)


def _reply(request: Request) -> str:
    if len(request.text) > _LONGEST_MESSAGE:
        return _ABILITIES
    if answer := email.send(request):
        return answer
    parts = sentences(request.text)
    facts = [fact for part in parts for fact in memory.stated_facts(part)]
    others = [part for part in parts if not memory.stated_facts(part)]
    questions = [part for part in others if part.endswith("?") or memory.FORGET.match(bare(part))]
    if len(questions) > _MOST_QUESTIONS:
        return _ABILITIES
    answers = [memory.save(request, facts)] if facts else []
    answers += [_answer_one(request, each) for each in questions or ([] if facts else [request.text])]
    return "\n\n".join(answers)


def _answer_one(request: Request, sentence: str) -> str:
    question = bare(sentence)
    if _NEEDS_IDEAS.match(question):
        known = f" A real one would be given what I have on record{memory.listed(request.memories)}"
        refusal = "I cannot think that up: I am the demo model, not a language model."
        return refusal + known if request.memories else refusal
    for rule in (memory.forget, sums.calculate, memory.recall):
        if answer := rule(request, question):
            return answer
    if _SMALL_TALK.fullmatch(question) or not terms(question):
        return _ABILITIES
    return documents.quote(request, sentence)
