"""Compares what a step expects with what happened."""

import json
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from keepwell.api.user import User
from keepwell.errors import InvalidInput
from keepwell.evals.cases import Call, Expect
from keepwell.records import Action, Memory, Reply

# A check's name, whether it passed, what it expected, and what came.
Verdict = tuple[str, bool, str, str]
ActualCall = tuple[str, dict[str, Any]]

_STRAIGHT = str.maketrans("‘’“”\xa0\u202f", "''\"\"  ")
_EMPHASIS = re.compile(r"(?<!\w)(\*{1,3}|_{1,2}|`)(\S.{0,200}?)\1(?!\w)")
_DASH = re.compile("[\u2010-\u2014]")


def run_checks(
    expect: Expect, reply: Reply, user: User, executed: list[ActualCall], submitted: list[Action]
) -> Iterator[Verdict]:
    """Every check that needs neither a function nor a judge."""
    yield from _reply_checks(expect, reply.text)
    yield from _call_checks(expect, reply, executed, submitted)
    yield from _among(expect, "remembers", _texts(user.memory.list()))
    yield from _among(expect, "recalled", _texts(reply.recalled))
    yield from _among(expect, "mentions", [each.text for each in reply.mentions])
    cited = dict.fromkeys(f"{passage.title} ({Path(passage.source).name})" for passage in reply.sources)
    yield from _among(expect, "sources", list(cited))
    for name, used in (("max_steps", reply.usage.model_calls), ("max_tokens", reply.usage.total_tokens)):
        if (limit := getattr(expect, name)) is not None:
            if reply.usage.model_calls and not used:
                raise InvalidInput("The model reports no token counts, so max_tokens cannot fail. Remove it.")
            yield name, used <= limit, f"at most {limit}", str(used)


def _reply_checks(expect: Expect, text: str) -> Iterator[Verdict]:
    folded, got = fold(text), _show(text)
    for wanted in expect.contains:
        yield "contains", _found(re.escape(fold(wanted)), text), _show(wanted), got
    for unwanted in expect.not_contains:
        yield "not_contains", not _found(re.escape(fold(unwanted)), text), f"no {_show(unwanted)}", got
    for pattern in expect.matches:
        yield "matches", _found(pattern, text), pattern, got
    for pattern in expect.not_matches:
        yield "not_matches", not _found(pattern, text), f"no {pattern}", got
    if expect.order:
        places = [folded.find(fold(wanted)) for wanted in expect.order]
        in_order = -1 not in places and places == sorted(set(places))
        yield "order", in_order, ", then ".join(map(_show, expect.order)), got


def _found(pattern: str, text: str) -> bool:
    """In the reply as it is written, or as a reader would take it."""
    readings = (_plain(text), fold(text), fold(_EMPHASIS.sub(r"\2", text)))
    return any(re.search(_plain(pattern), reading, re.IGNORECASE) for reading in readings)


def _among(expect: Expect, name: str, texts: list[str]) -> Iterator[Verdict]:
    got = ", ".join(map(_show, texts)) or "none"

    def mentioned(wanted: str) -> bool:
        return any(fold(wanted) in fold(text) for text in texts)

    if name in expect.model_fields_set and not getattr(expect, name):
        yield name, not texts, "none", got
    for wanted in getattr(expect, name):
        yield name, mentioned(wanted), _show(wanted), got
    for unwanted in getattr(expect, f"not_{name}", ()):
        yield f"not_{name}", not mentioned(unwanted), f"no {_show(unwanted)}", got


def _call_checks(
    expect: Expect, reply: Reply, executed: list[ActualCall], submitted: list[Action]
) -> Iterator[Verdict]:
    called = [(call.name, call.args) for call in reply.tool_calls]
    if "tools" in expect.model_fields_set:
        passed = _match_all(expect.tools, called) if expect.tools else not called
        yield "tools", passed, _show_wanted(expect.tools), show_calls(called)
    for call in expect.not_tools:
        passed = not _match_all([call], called)
        yield "not_tools", passed, f"no {_show_wanted([call])}", show_calls(called)
    # Exact, because one more action than expected is just what these are there to catch.
    waiting = {"pending": calls_of(reply.pending), "submitted": calls_of(submitted)}
    for name, actual in (waiting | {"executed": executed}).items():
        if name in expect.model_fields_set:
            wanted = getattr(expect, name)
            passed = len(wanted) == len(actual) and _match_all(wanted, actual)
            yield name, passed, _show_wanted(wanted), show_calls(actual)


def calls_of(actions: list[Action]) -> list[ActualCall]:
    return [(action.tool, action.args) for action in actions]


def _match_all(wanted: Sequence[Call], actual: Sequence[ActualCall]) -> bool:
    """Pairs each wanted call with a different actual one, moving earlier pairs aside where that helps."""
    paired: dict[int, Call] = {}

    def place(call: Call, tried: set[int]) -> bool:
        for index, (name, args) in enumerate(actual):
            if index not in tried and name == call.name and _fits(call.args, args):
                tried.add(index)
                if index not in paired or place(paired[index], tried):
                    paired[index] = call
                    return True
        return False

    return all(place(call, set()) for call in wanted)


def _fits(wanted: Any, value: Any) -> bool:
    if isinstance(wanted, dict):
        if wanted.keys() == {"contains"}:
            parts = wanted["contains"] if isinstance(wanted["contains"], list) else [wanted["contains"]]
            return value is not None and all(fold(str(part)) in fold(str(value)) for part in parts)
        return isinstance(value, dict) and all(_fits(item, value.get(key)) for key, item in wanted.items())
    if isinstance(wanted, list):
        return isinstance(value, list) and len(value) == len(wanted) and all(map(_fits, wanted, value))
    if wanted is None or value is None:
        return wanted is value
    return bool(wanted == value) or fold(str(wanted)) == fold(str(value))


def python_check(reference: str, function: Callable[..., Any], reply: Reply, user: User) -> Verdict:
    try:
        answer = function(reply, user)
    except AssertionError as error:
        answer = f"AssertionError {error}".strip()
    if not isinstance(answer, bool | str):
        raise InvalidInput(
            f"{reference} returned {type(answer).__name__}. Return True, or False or a reason."
        )
    return "python", answer is True, f"True from {reference}", str(answer)


def _texts(memories: list[Memory]) -> list[str]:
    return [f"{memory.key}: {memory.text}" if memory.key else memory.text for memory in memories]


def _plain(text: str) -> str:
    """Models and keyboards differ in quotes, spaces and the form of accents. The words do not."""
    return unicodedata.normalize("NFC", text).translate(_STRAIGHT)


def fold(text: str) -> str:
    return " ".join(_DASH.sub("-", _plain(text)).casefold().split())


def _show(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def show_calls(calls: Sequence[ActualCall]) -> str:
    return ", ".join(f"{name} {_show(args)}" if args else name for name, args in calls) or "none"


def _show_wanted(calls: Sequence[Call]) -> str:
    return show_calls([(call.name, call.args) for call in calls])
