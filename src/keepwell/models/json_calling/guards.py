"""What the conversation can justify of a small model's choices. No guard knows a language's words."""

import re
from typing import Any

from keepwell.language.text import ADDRESS, asks, sentences, terms
from keepwell.models.json_calling.prompt import ChatHistory
from keepwell.models.json_calling.schema import ToolSpec

Arguments = dict[str, Any]

_FAILURES_A_TURN = 2
_STEPS_A_SENTENCE = 2  # A look-up, and the action that needed it.
_SEARCHES = ("search_docs", "search_memory", "search_conversations", "web_search")
_LONGEST_QUERY = 200
_KEY = re.compile(r"\b[a-z]+(?:_[a-z]+)+\b")
_IDENTIFIER = re.compile(r"(?:^|_)(?:id|reference)$|_number$")


def on_offer(history: ChatHistory, names: list[str]) -> list[str]:
    """The tools that the model may choose from. Left to itself, it calls them for as long as any is."""
    steps, statements = history.steps, _statements(history)
    done = [step.tool for step in steps if not step.failed]
    count = len(sentences(history.request))
    if (
        any(step.action_status for step in steps)
        or len(steps) - len(done) >= _FAILURES_A_TURN
        or len(done) >= _STEPS_A_SENTENCE * count
        or (count == 1 and any(step.tool in ("save_memory", "forget_memory") for step in steps))
    ):
        return []
    ruled_out = {*_SEARCHES, "save_memory", "forget_memory"}.intersection(done)
    # A lone sentence that needed another tool was a request, and no fact to keep.
    if not statements or (count == 1 and steps):
        ruled_out.add("save_memory")
    if not _recipients(history):
        ruled_out.add("send_message")
    return [name for name in names if name not in ruled_out]


def given_arguments(spec: ToolSpec, history: ChatHistory) -> Arguments | None:
    """Arguments that are the user's own words. A small model would reword them, or copy an example."""
    required, request = spec.schema.get("required", []), history.request
    if spec.name == "forget_memory" and len(required) == 1:
        return {required[0]: request}  # Wording, unlike an id, waits for the user to confirm a preview.
    # A message that leans on no earlier one is a better query than a small model makes of it.
    stands_alone = len(history.user_messages) == 1 and not history.steps and len(request) <= _LONGEST_QUERY
    if spec.name in _SEARCHES and required == ["query"] and stands_alone:
        return {"query": request}
    return None if spec.schema["properties"] else {}


def schema_for(spec: ToolSpec, history: ChatHistory) -> dict[str, Any]:
    """The tool's schema, narrowed to what the conversation holds."""
    schema = spec.schema
    fields, required = schema["properties"], schema.get("required", [])
    if spec.name in (*_SEARCHES, "save_memory"):
        schema["properties"] = fields = {name: fields[name] for name in required}
    if spec.name == "save_memory" and "fact" in fields:
        fields["fact"] = {"enum": _statements(history)}
    if spec.name == "send_message" and "to" in fields:
        fields["to"] = {"enum": _recipients(history)}
    return schema


def checked(spec: ToolSpec, args: Arguments, history: ChatHistory) -> Arguments | None:
    """None if the call repeats one of this turn, or needs an identifier that nobody gave."""
    text = history.text.casefold()
    args = {
        name: value
        for name, value in args.items()
        if not _IDENTIFIER.search(name) or str(value).casefold() in text
    }
    if spec.name == "save_memory" and "key" in spec.schema["properties"]:
        # A key overwrites, so only one that the prompt names, and whose words the fact has, is used.
        words = set(terms(args.get("fact", "")))
        if key := next((key for key in _KEY.findall(history.system) if set(terms(key)) <= words), None):
            args["key"] = key
    repeated = any((step.tool, step.args) == (spec.name, args) and not step.failed for step in history.steps)
    return None if repeated or not args.keys() >= set(spec.schema.get("required", ())) else args


def _statements(history: ChatHistory) -> list[str]:
    """Only the user's own sentences are saved, so neither an example nor a tool's result can be."""
    return [sentence for sentence in dict.fromkeys(sentences(history.request)) if not asks(sentence)]


def _recipients(history: ChatHistory) -> list[str]:
    named = ADDRESS.findall(history.request) or ADDRESS.findall(history.text)
    done = [step.args.get("to") for step in history.steps if not step.failed]
    return [address for address in dict.fromkeys(named) if address not in done]
