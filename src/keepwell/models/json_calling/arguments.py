"""A chosen tool's arguments: taken from the conversation where they can be, and checked where they cannot."""

import re
from collections.abc import Callable
from typing import Any

from keepwell.language.text import terms
from keepwell.models.json_calling import cues, guards
from keepwell.models.json_calling.prompt import EXAMPLES, Conversation
from keepwell.models.json_calling.schema import Offer, object_of

Arguments = dict[str, Any]

_SEARCHES = ("search_docs", "search_memory", "search_conversations", "web_search")
_LONGEST_QUERY = 200
_KEY = re.compile(r"\b[a-z]+(?:_[a-z]+)+\b")
_IDENTIFIER = re.compile(r"(?:^|_)(?:id|reference)$|_number$")
_NUMBER = re.compile(r"(?<![\w-])[\w-]*\d(?:[\w-]| (?=\d))*")
_AN_EXAMPLE = re.compile(
    r"(?:such as|for example|e\.g\.|like),? (.+?)(?:\.\s|\.?$|\))", re.IGNORECASE | re.MULTILINE
)


def calls_for(
    offer: Offer, conversation: Conversation, ask: Callable[[dict[str, Any]], Arguments]
) -> list[Arguments]:
    """One item for each call to make. `ask` has the model fill in a schema."""
    schema = offer.schema
    fields, request = schema["properties"], conversation.request
    required = set(schema.get("required", ()))
    if not fields:
        return [{}]
    if offer.name == "save_memory" and required == {"fact"}:
        return _saves(conversation, fields, ask)
    if offer.name == "forget_memory" and required == {"id_or_key"}:
        return [{"id_or_key": found} for found in guards.memories_to_forget(conversation)]
    # A message that leans on no earlier one is a better query than a small model makes of it.
    stands_alone = len(conversation.said) == 1 and len(request) <= _LONGEST_QUERY
    if offer.name in _SEARCHES and required == {"query"}:
        if stands_alone or offer.name == "search_memory":
            return [{"query": request[:_LONGEST_QUERY]}]
        schema = object_of(query=fields["query"])
    if offer.name == "send_message" and fields.get("to") == {"type": "string"}:
        fields["to"] = {"enum": guards.recipients(conversation)}
    numbers = list(dict.fromkeys(_NUMBER.findall("\n".join(text for _, text in conversation.lines))))
    for name, field in fields.items():
        if numbers and name.endswith("_number") and field == {"type": "string"}:
            fields[name] = {"enum": numbers}
    args = {
        name: value
        for name, value in ask(schema).items()
        if not (_is_copied(value, offer, conversation) or _is_made_up(name, value, conversation))
    }
    return [args] if required <= args.keys() else []


def is_repeat(name: str, args: Arguments, conversation: Conversation) -> bool:
    """Whether this turn already has the result, from the same call or one that is only worded anew."""
    return any(
        step.args == args or (name in _SEARCHES and _words(args) <= _words(step.args))
        for step in conversation.steps
        if step.tool == name and not step.failed
    )


def _saves(
    conversation: Conversation, fields: Arguments, ask: Callable[[dict[str, Any]], Arguments]
) -> list[Arguments]:
    # A key overwrites, and a small model would file every allergy under one. It gets only the prompt's keys.
    keys = {key: set(terms(key)) for key in _KEY.findall(conversation.system)} if "key" in fields else {}
    saves = []
    for fact in guards.facts_to_save(conversation):
        args: Arguments = {"fact": fact}
        if key := next((key for key, words in keys.items() if words <= set(terms(fact))), None):
            args["key"] = key
        if "expires" in fields and cues.TEMPORARY.search(fact):
            args |= ask(object_of(expires={"type": "string", "format": "date"}))
        saves.append(args)
    return saves


def _is_copied(value: object, offer: Offer, conversation: Conversation) -> bool:
    """Whether a value comes from an example in the prompt, and from nowhere in the conversation."""
    if not isinstance(value, str) or not (words := set(terms(value))):
        return False
    examples = [*_AN_EXAMPLE.findall("\n".join([offer.description, *offer.notes])), *dict(EXAMPLES)]
    in_example = any(words <= set(terms(example)) for example in examples)
    return in_example and not words <= set(terms(conversation.text))


def _is_made_up(name: str, value: object, conversation: Conversation) -> bool:
    """An identifier cannot be worked out: it must have been given."""
    return bool(_IDENTIFIER.search(name)) and str(value).casefold() not in conversation.text.casefold()


def _words(args: Arguments) -> set[str]:
    return set(terms(" ".join(map(str, args.values()))))
