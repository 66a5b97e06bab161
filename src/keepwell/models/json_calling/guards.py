"""What the conversation can justify of a small model's choices: first the tool, then its arguments.

The model picks; a guard can only veto. Arguments are taken from the conversation where they can be.
"""

import re
from collections.abc import Callable, Collection
from typing import Any

from keepwell.language.text import terms
from keepwell.models.json_calling import cues
from keepwell.models.json_calling.prompt import EXAMPLES, ChatHistory
from keepwell.models.json_calling.schema import NO_TOOL, ToolSpec, object_of

_LISTED_MEMORY = re.compile(r"^- \[([^\]]+)\] (.+)$", re.MULTILINE)
_FAILURES_A_TURN = 2
_STEPS_A_REQUEST = 2  # A look-up, and the action that needed it.
Arguments = dict[str, Any]

_SEARCHES = ("search_docs", "search_memory", "search_conversations", "web_search")
_LONGEST_QUERY = 200
_KEY = re.compile(r"\b[a-z]+(?:_[a-z]+)+\b")
_IDENTIFIER = re.compile(r"(?:^|_)(?:id|reference)$|_number$")
_NUMBER = re.compile(r"(?<![\w-])[\w-]*\d(?:[\w-]| (?=\d))*")
_AN_EXAMPLE = re.compile(
    r"(?:such as|for example|e\.g\.|like),? (.+?)(?:\.\s|\.?$|\))", re.IGNORECASE | re.MULTILINE
)


def vetoes(history: ChatHistory, names: Collection[str]) -> dict[str, str]:
    """The choices that are ruled out, `NO_TOOL` among them, each with the reason."""
    request = history.request
    ran = {step.tool for step in history.steps}
    found = {}
    if not facts_to_save(history):
        found["save_memory"] = "the user stated no lasting fact"
    if not recipients(history):
        found["send_message"] = "there is no address to write to"
    if not (_forgetting(history) or cues.ABOUT_THE_USER.search(request)):
        found["search_memory"] = "the question is not about the user"
    if len(history.user_messages) == 1 and not cues.COMPUTABLE.search(request):
        found["run_code"] = "there is nothing to work out"
    if not memories_to_forget(history):
        found["forget_memory"] = "no memory that the user asked to forget has been found"
    if "search_docs" in names and "search_docs" not in ran:
        if cues.ABOUT_THE_ORGANISATION.search(request):
            found["web_search"] = "the organisation's own documents come first"
        if not ran and cues.asks_for_a_fact(request):
            found[NO_TOOL] = "a question of fact needs a source"
    if cues.IN_NO_DOCUMENT.search(request) and not cues.asks_for_a_fact(request):
        found["search_docs"] = "no document knows the user's tastes"
    if owed := _owed(history, names):
        found |= {name: f"{owed} comes first" for name in (*_SEARCHES, NO_TOOL) if name != owed}
    return found


def settled(history: ChatHistory, names: Collection[str], veto: str | None = None) -> str | None:
    """The next choice, if it is too plain to ask the model for. `veto` is a choice of its that fell."""
    if (veto or history.steps) and (owed := _owed(history, names)):
        return owed
    if veto in ("save_memory", "send_message", "forget_memory") and not cues.asks_for_a_fact(history.request):
        return NO_TOOL
    if veto == "search_memory" and "save_memory" in names and facts_to_save(history):
        return "save_memory"  # It took a statement about the user for a question.
    if veto == "search_docs":
        return NO_TOOL  # What was recalled is in the prompt.
    if veto == "web_search":
        return "search_docs"
    return NO_TOOL if _finished(history, names) else None


def _owed(history: ChatHistory, names: Collection[str]) -> str | None:
    """A memory tool that the user's wording plainly calls for, and that has not run."""
    ran = {step.tool for step in history.steps}
    due = {
        "forget_memory": memories_to_forget(history),
        "search_memory": "forget_memory" in names and _forgetting(history),
        "save_memory": set(cues.plainly_lasting(history.request)) & set(facts_to_save(history)),
        "search_conversations": cues.ABOUT_AN_EARLIER_CHAT.search(history.request),
    }
    return next((name for name, is_due in due.items() if is_due and name in names and name not in ran), None)


def _finished(history: ChatHistory, names: Collection[str]) -> bool:
    """Left to itself, a small model goes on calling tools for as long as any is on offer."""
    steps, request = history.steps, history.request
    if not steps:
        return False
    if steps[-1].action_status in ("rejected", "unknown"):
        return True
    if steps[-1].failed:
        return sum(step.failed for step in steps) >= _FAILURES_A_TURN
    done, asked = sum(not step.failed for step in steps), cues.count_requests(request)
    if "send_message" in names and cues.ADDRESS.search(request):
        return not recipients(history) or done >= asked * _STEPS_A_REQUEST
    return done >= asked


def is_general_question(history: ChatHistory) -> bool:
    """One that needs no detail from the user: "How long does delivery take?", not "Where is mine?"."""
    request = history.request
    return not history.steps and cues.asks_for_a_fact(request) and not cues.OWN_CASE.search(request)


def facts_to_save(history: ChatHistory) -> list[str]:
    """Only the user's own words are ever saved, so neither an example nor a tool's result can be."""
    previous = history.user_messages[-2] if len(history.user_messages) > 1 else ""
    tried = [step.args.get("fact") for step in history.steps if step.tool == "save_memory"]
    return [fact for fact in cues.possibly_lasting(history.request, previous) if fact not in tried]


def recipients(history: ChatHistory) -> list[str]:
    """Addresses in the request, or else anywhere that the model could have read one, less those done."""
    named = cues.ADDRESS.findall(history.request) or cues.ADDRESS.findall(history.text)
    done = [step.args.get("to") for step in history.steps if not step.failed]
    return [address for address in dict.fromkeys(named) if address not in done]


def memories_to_forget(history: ChatHistory) -> list[str]:
    """Ids of the memories that best match the words after "forget". Erasing cannot be undone."""
    wanted = _forgetting(history)
    results = "\n".join(step.result for step in history.steps if step.tool == "search_memory")
    shared = {key: len(wanted & set(terms(text))) for key, text in _LISTED_MEMORY.findall(results)}
    best = [key for key, count in shared.items() if count == max(shared.values()) > len(wanted) / 2]
    done = any(step.tool == "forget_memory" for step in history.steps)
    return best if len(best) == 1 and not done else []


def _forgetting(history: ChatHistory) -> set[str]:
    request = history.request
    return cues.to_forget(request) if cues.is_the_users_own(request) else set()


def left_undone(history: ChatHistory, names: Collection[str]) -> str:
    """What to tell the model before it replies, or it will say that it did as it was asked."""
    ran = {step.tool for step in history.steps}
    if "forget_memory" in names and "forget_memory" not in ran and _forgetting(history):
        return "Nothing was forgotten. Say so, and ask me for the fact in the words that were saved."
    if history.steps and history.steps[-1].action_status == "rejected":
        return "I cancelled that, so it was not done. Tell me briefly that it is cancelled."
    return ""


def calls_for(
    spec: ToolSpec, history: ChatHistory, ask: Callable[[dict[str, Any]], Arguments]
) -> list[Arguments]:
    """One item for each call to make. `ask` has the model fill in a schema."""
    schema = spec.schema
    fields, request = schema["properties"], history.request
    required = set(schema.get("required", ()))
    if not fields:
        return [{}]
    if spec.name == "save_memory" and required == {"fact"}:
        return _saves(history, fields, ask)
    if spec.name == "forget_memory" and required == {"id_or_key"}:
        return [{"id_or_key": found} for found in memories_to_forget(history)]
    # A message that leans on no earlier one is a better query than a small model makes of it.
    stands_alone = len(history.user_messages) == 1 and len(request) <= _LONGEST_QUERY
    if spec.name in _SEARCHES and required == {"query"}:
        if stands_alone or spec.name == "search_memory":
            return [{"query": request[:_LONGEST_QUERY]}]
        schema = object_of(query=fields["query"])
    if spec.name == "send_message" and fields.get("to") == {"type": "string"}:
        fields["to"] = {"enum": recipients(history)}
    numbers = list(dict.fromkeys(_NUMBER.findall("\n".join(text for _, text in history.lines))))
    for name, field in fields.items():
        if numbers and name.endswith("_number") and field == {"type": "string"}:
            fields[name] = {"enum": numbers}
    args = {
        name: value
        for name, value in ask(schema).items()
        if not (_is_copied(value, spec, history) or _is_made_up(name, value, history))
    }
    return [args] if required <= args.keys() else []


def is_repeat(name: str, args: Arguments, history: ChatHistory) -> bool:
    """Whether this turn already has the result, from the same call or one that is only worded anew."""
    return any(
        step.args == args or (name in _SEARCHES and _words(args) <= _words(step.args))
        for step in history.steps
        if step.tool == name and not step.failed
    )


def _saves(
    history: ChatHistory, fields: Arguments, ask: Callable[[dict[str, Any]], Arguments]
) -> list[Arguments]:
    # A key overwrites, and a small model would file every allergy under one. It gets only the prompt's keys.
    keys = {key: set(terms(key)) for key in _KEY.findall(history.system)} if "key" in fields else {}
    saves = []
    for fact in facts_to_save(history):
        args: Arguments = {"fact": fact}
        if key := next((key for key, words in keys.items() if words <= set(terms(fact))), None):
            args["key"] = key
        if "expires" in fields and cues.TEMPORARY.search(fact):
            args |= ask(object_of(expires={"type": "string", "format": "date"}))
        saves.append(args)
    return saves


def _is_copied(value: object, spec: ToolSpec, history: ChatHistory) -> bool:
    """Whether a value comes from an example in the prompt, and from nowhere in the conversation."""
    if not isinstance(value, str) or not (words := set(terms(value))):
        return False
    examples = [*_AN_EXAMPLE.findall("\n".join([spec.description, *spec.notes])), *dict(EXAMPLES)]
    in_example = any(words <= set(terms(example)) for example in examples)
    return in_example and not words <= set(terms(history.text))


def _is_made_up(name: str, value: object, history: ChatHistory) -> bool:
    """An identifier cannot be worked out: it must have been given."""
    return bool(_IDENTIFIER.search(name)) and str(value).casefold() not in history.text.casefold()


def _words(args: Arguments) -> set[str]:
    return set(terms(" ".join(map(str, args.values()))))
