"""When a write to memory must wait for approval after all: a stranger's text may have asked for it."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from langchain_core.messages import AnyMessage, HumanMessage, ToolMessage
from langchain_core.tools import BaseTool
from sqlalchemy import Connection

from keepwell.approvals.gate import Gate
from keepwell.caller import Caller
from keepwell.context import HOLD
from keepwell.language.speech import is_personal, own_sentences
from keepwell.language.stance import LIKING, is_negative, topic_terms
from keepwell.language.text import asks
from keepwell.records import Memory
from keepwell.threads import transcript

REVIEWED = "Every save to memory waits for your review."

_URL = re.compile(r"https?://[^\s\"'<>)\]]{1,200}")
_DICTATES = re.compile(r"\b(?:remember|note|save)\b", re.IGNORECASE)
_CLAUSE_BREAK = re.compile(r",? (?:but|though|although|and (?=I\b|my\b))|[;,] (?=I\b|my\b)")
# A key names a setting, so it has words that the user need not have said.
_LONGEST_KEY = 3


def why_held(
    gate: Gate,
    caller: Caller,
    tool: BaseTool,
    args: dict[str, Any],
    messages: Sequence[AnyMessage],
    *,
    untrusted: Collection[str],
    threads: Iterable[str],
    known: Sequence[Memory] = (),
    summary: str = "",
) -> str | None:
    """Why this valid call of a memory tool must wait, if it must. `threads` are the keys of those in view."""
    if tool.name == "save_memory" and gate.settings.memory.review_saves:
        return REVIEWED
    doubt = None
    if untrusted and not (tool.name == "save_memory" and user_said(args, messages, known, summary)):
        # A summary, a reply or a quoted conversation can carry on what a page said.
        with gate.db.read() as connection:
            doubt = untrusted_reading(messages, untrusted, untrusted_calls(connection, threads, untrusted))
    hold = (tool.metadata or {}).get(HOLD)
    return " ".join(filter(None, (doubt, hold and hold(caller, args)))) or None


def untrusted_reading(
    messages: Sequence[AnyMessage], untrusted: Collection[str], retold: Iterable[str] = ()
) -> str | None:
    """Names the web or MCP content in the model's view. `retold` are tools heard of at second hand."""
    results = [each for each in messages if isinstance(each, ToolMessage) and each.name in untrusted]
    if not (tools := dict.fromkeys([*(str(result.name) for result in results), *retold])):
        return None
    urls = dict.fromkeys(url for result in reversed(results) for url in _URL.findall(result.text))
    where = f" ({', '.join(list(urls)[:5])})" if urls else ""
    return f"It may come from content that {', '.join(tools)} returned{where}, and not from you."


def untrusted_calls(connection: Connection, keys: Iterable[str], untrusted: Collection[str]) -> list[str]:
    """The untrusted tools that have answered in these threads, or in those that they quote."""
    waiting, seen, names = list(keys), set(), []
    while waiting:
        if (key := waiting.pop()) in seen:
            continue
        seen.add(key)
        for details in filter(None, (row.details for row in transcript.read(connection, key))):
            names += [call["name"] for call in details["tool_calls"].values() if call["result"]]
            waiting += [each for quoted in details.get("quoted", {}).values() for each in quoted]
    return [name for name in dict.fromkeys(names) if name in untrusted]


def user_said(
    args: Mapping[str, Any], messages: Sequence[AnyMessage], known: Sequence[Memory] = (), summary: str = ""
) -> bool:
    """Whether the user's own words support all that this call of `save_memory` would do."""
    fact, key = str(args.get("fact") or ""), str(args.get("key") or "")
    wanted = topic_terms(fact)
    if not wanted or len(re.findall(r"[^\W_]+", key)) > _LONGEST_KEY:
        return False
    # A true fact must not be the pretext for pushing an unrelated one out of memory.
    if replaced := str(args.get("replaces") or "").strip("[] "):
        old = next((each for each in known if each.id.startswith(replaced) or each.key == replaced), None)
        if old is None or not (topic_terms(old.text) & wanted - {LIKING}):
            return False
    foreign = topic_terms(
        " ".join([summary, *(each.text for each in messages if isinstance(each, ToolMessage))])
    )
    for message in (str(each.text) for each in messages if isinstance(each, HumanMessage)):
        stated = [message[slice(*span)] for span in own_sentences(message)]
        clauses = [
            clause
            for sentence in stated
            if is_personal(sentence) or _DICTATES.search(sentence)
            for clause in _CLAUSE_BREAK.split(sentence)
            if not asks(clause) and is_negative(clause) == is_negative(fact)
        ]
        said = {term for clause in clauses for term in topic_terms(clause)}
        added = wanted - said - ({LIKING} if is_negative(fact) else set())
        # A model may add one word of its own, but none of a stranger's.
        if (
            wanted & said
            and len(added) <= 1
            and not (added | topic_terms(key.replace("_", " ")) - said) & foreign
        ):
            return True
    return False
