"""Works out what one forget takes: first from the transcript, where role and provenance are known."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from itertools import filterfalse

from keepwell.forgetting.choosing import Rule, chosen, copy_rule, cuts_in, flat
from keepwell.forgetting.exposure import Exposure, History
from keepwell.forgetting.matching.facts import Fact
from keepwell.forgetting.matching.rules import Matcher, Said
from keepwell.forgetting.matching.spans import statements
from keepwell.forgetting.plan import Cut, Plan, ThreadPlan
from keepwell.language.people import whom_about
from keepwell.language.text import terms, words
from keepwell.memory.drafts import normalized, value_lines
from keepwell.memory.safety.wording import subjects
from keepwell.records import Depth
from keepwell.search.embedding import Embedder
from keepwell.storage.edits import FORGOTTEN, Scrub, scrub_json
from keepwell.storage.rows import MemoryRow, MessageRow
from keepwell.storage.searchable import memory_text

# "Please forget what I said about" is no part of what is to be forgotten. "I forget names" is no request.
_REQUEST = re.compile(
    r"^(?:\W*|.{0,40}?(?:[,.:;!] |\b(?:please|pls|kindly|you|you to|just|now|also|and|then|so|ok|okay) "
    r"|\b(?:(?:want|like|need) to|let['’]?s) (?=forget)))(?:forget|erase|delete|remove)\b"
    r"(?: (?:all|everything|anything|what(?:ever)?|that|the fact|about"
    r"|(?:I|we|you)(?:['’]ve)?(?: \w+)? (?:said|told you|mentioned|wrote|discussed|know|remember))\b)*\s*",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Target:
    """What the person named: a memory, some words, or a message."""

    memory: MemoryRow | None = None
    wording: str | None = None
    message: MessageRow | None = None
    # Take no other memory with it.
    alone: bool = False


@dataclass
class Draft:
    """A plan, with what only its preview and its first transaction need."""

    plan: Plan
    matcher: Matcher
    history: History
    # Each with the rule that chose it.
    memories: dict[str, str]
    # Those of them that state the fact, rather than derive from it.
    stating: list[str]
    similar: list[MemoryRow]


def draft(history: History, target: Target, depth: Depth, embedder: Embedder | None) -> Draft:
    wording = target.wording and (_REQUEST.sub("", target.wording).strip(" .?!") or target.wording)
    going = _named_memories(history, target, wording, depth)
    stating = [row for row in history.memories if row.id in going]
    facts = [*facts_of(stating), *([wording] if wording else [])]
    topic = wording if wording and not Fact(wording).relations else None
    while True:
        staying = [row for row in history.memories if row.id not in going]
        matcher = Matcher(facts, [_text(row) for row in staying if not row.replaced_at], embedder, topic)
        old = [row for row in staying if row.replaced_at and not target.alone and depth != "memory"]
        going |= {row.id: "history" for row in old if matcher.anywhere(_text(row))}
        plan = Plan(depth=depth, facts=facts, topic=topic)
        exposure = _Chooser(plan, history, matcher, target).choose(stating, wording, going.keys())
        derived = _with_history(history, exposure.memories) - going.keys() if depth == "derived" else set()
        if not derived:
            break
        # They no longer stay, so they shield no sentence.
        going |= dict.fromkeys(sorted(derived), "derived")
    words_only = Matcher(facts, [], embedder, topic)
    similar = [row for row in staying if not row.replaced_at and words_only.anywhere(_text(row))]
    return Draft(plan, matcher, history, going, [row.id for row in stating], similar)


def _named_memories(history: History, target: Target, wording: str | None, depth: Depth) -> dict[str, str]:
    current = [row for row in history.memories if not row.replaced_at]
    if wording:
        is_topic = not Fact(wording).relations
        about = Matcher([wording], [], topic=wording)
        named = [row for row in history.memories if is_topic and about.anywhere(_text(row))]
        named += [row for row in history.memories if not is_topic and _is_same(wording, _text(row))]
    elif target.message:
        named = [row for row in history.memories if history.source_of(row) == target.message]
    else:
        named = [target.memory] if target.memory else []
    found = dict.fromkeys((row.id for row in named), "named")
    for one in named if not target.alone else ():
        for other in current if _is_free_text(one) and not one.replaced_at else ():
            is_equal = normalized(other.text) == normalized(one.text)
            if _is_free_text(other) and (is_equal or (depth != "memory" and _is_same(one.text, other.text))):
                found.setdefault(other.id, "same fact")
        for other in current if depth != "memory" else ():
            if _is_free_text(other) and _quotes(history, one, other):
                found.setdefault(other.id, "same fact")
    return dict.fromkeys(_with_history(history, found), "history") | found


def _is_same(text: str, other: str) -> bool:
    # Most memories share no word with it, and reading one as a fact is the slow part.
    fact = Fact(text)
    return any(clue in flat(other).casefold() for clue in fact.clues) and fact.is_same_as(Fact(other))


def _quotes(history: History, one: MemoryRow, other: MemoryRow) -> bool:
    """Whether `other` is the user's own sentence for this fact, kept word for word, as a safety pin is."""
    source = history.source_of(other)
    if not (source and other.text in source.text and (other.pinned or source == history.source_of(one))):
        return False
    # "I am allergic to nuts and shellfish" must outlast forgetting one of them.
    guards_more = set(terms(" ".join(subjects(other.text)))) - set(terms(one.text))
    is_about_it = Fact(_text(one)).overlap(other.text).coverage >= 0.9
    return is_about_it and not guards_more and whom_about(one.text) == whom_about(other.text)


def _with_history(history: History, ids: Collection[str]) -> set[str]:
    lineages = {row.lineage for row in history.memories if row.id in ids and not row.replaced_at}
    return {row.id for row in history.memories if row.id in ids or row.lineage in lineages}


def _is_free_text(row: MemoryRow) -> bool:
    """A key's value means nothing by itself, nor do an item's fields: two of them can both hold "yes"."""
    return not row.key and (not row.item or isinstance(row.item["value"].get("content"), str))


def _text(row: MemoryRow) -> str:
    return memory_text(row.text, row.key)


def facts_of(rows: list[MemoryRow]) -> list[str]:
    fields = [line for row in rows if row.item for line in value_lines(row.item["value"])]
    return list(dict.fromkeys([*map(_text, rows), *(line.removeprefix("content: ") for line in fields)]))


class _Chooser:
    """Fills a plan, one rule after another."""

    def __init__(self, plan: Plan, history: History, matcher: Matcher, target: Target) -> None:
        self._plan = plan
        self._history = history
        self._matcher = matcher
        self._message = target.message
        self._rows = [row for rows in history.messages.values() for row in rows]
        self._calling: dict[str, int] = {}
        plan.threads = {key: ThreadPlan(length=len(rows)) for key, rows in history.messages.items()}

    def choose(self, stating: list[MemoryRow], wording: str | None, ids: Collection[str]) -> Exposure:
        history, matcher = self._history, self._matcher
        if (named := self._message) and named.text != FORGOTTEN:
            self._plan.threads[named.thread_key].cuts.append(Cut(named.position, 0, named.text, "named"))
        for memory in stating:
            self._take_source(_text(memory), history.source_of(memory))
        if wording:
            self._take_source(wording, None)
        for row in self._rows:
            if matcher.may_state(row.text):
                self._take(row, partial(matcher.anywhere, role=row.role))
        stated = self._stating()
        for address, (_, *replies) in history.turns.items():
            for reply in replies if address in stated else ():
                self._take(reply, matcher.echo)
        self._find_in_tool_calls()
        going = [row for row in history.memories if row.id in ids]
        starts = self._exposure(going).starts
        for (key, start), rows in history.turns.items():
            seen = history.seen_by_turn.get((key, start))
            if start >= starts.get(key, start + 1) or seen is None:
                for reply in (row for row in rows if row.role == "assistant"):
                    self._take_from_reply(reply, was_given=bool(seen and seen.memories.intersection(ids)))
        self._take_copies()
        return self._exposure(going)

    def _take(self, row: MessageRow, rule: Rule) -> None:
        cuts = self._plan.threads[row.thread_key].cuts
        cuts += cuts_in(self._matcher, row, rule, cuts)

    def _take_from_reply(self, reply: MessageRow, was_given: bool) -> None:
        self._take(reply, self._matcher.tailored)
        if was_given:
            self._take(reply, self._matcher.informed)
        if any(each.position == reply.position for each in self._plan.threads[reply.thread_key].cuts):
            self._take(reply, self._matcher.echo)

    def _take_source(self, fact: str, source: MessageRow | None) -> None:
        found = self._matcher.source(fact, _sentences(source)) if source and source.role == "user" else []
        if source and found:
            self._take(source, dict.fromkeys(found, "source").get)
        # "Yes, remember that" is a source too, but the fact was stated before it.
        if not any(self._matcher.overlaps(each) for each in found):
            rows = sorted((row for row in self._rows if row.role == "user"), key=lambda row: row.number)
            said = [Said(row.thread_key, [*filterfalse(_REQUEST.match, _sentences(row))]) for row in rows]
            for at, lines in self._matcher.likeliest_source(fact, said):
                self._take(rows[at], dict.fromkeys(lines, "source").get)

    def _find_in_tool_calls(self) -> None:
        """The fact may have come into a thread by a tool's result. The scrub itself takes it out."""
        for row in self._rows:
            for call in (row.details or {}).get("tool_calls", {}).values():
                if row.thread_key not in self._calling and _holds(
                    self._matcher, [call["args"], call["result"]]
                ):
                    self._calling[row.thread_key] = row.position

    def _take_copies(self) -> None:
        cuts = [each for part in self._plan.threads.values() for each in part.cuts]
        self._plan.copies = copies_of(cuts)
        # A reply is full of stock sentences, which other replies may use too.
        stock = self._message and self._message.role == "assistant"
        is_copy = copy_rule(copies_of([each for each in cuts if not (stock and each.rule == "named")]))
        twin = self._message.text if self._message and self._plan.copies else None
        for row in self._rows:
            if row.text == twin:
                self._take(row, lambda _: "copy")
            elif is_copy(row.text):
                self._take(row, is_copy)

    def _stating(self) -> set[tuple[str, int]]:
        return {(key, each.position) for key, part in self._plan.threads.items() for each in part.cuts}

    def _exposure(self, going: list[MemoryRow]) -> Exposure:
        stating, firsts = self._stating(), dict(self._calling)
        for key, position in stating:
            firsts[key] = min(self._history.turn_of[key, position], firsts.get(key, position))
        exposure = Exposure(self._history, going, stating, firsts)
        for key, part in self._plan.threads.items():
            part.stated_from, part.exposed_from = firsts.get(key), exposure.starts.get(key)
        return exposure


def copies_of(cuts: list[Cut]) -> list[str]:
    """Those of their sentences that say enough to be known again. Any message might say "Yes, please"."""
    found = [flat(each.text[slice(*span)]) for each in cuts for span, _ in statements(each.text)]
    facts = [Fact(text) for text in dict.fromkeys(found) if any(map(str.isalnum, text))]
    return [
        fact.text for fact in facts if fact.giveaways or (fact.is_specific and len(words(fact.text)) >= 3)
    ]


def _sentences(row: MessageRow) -> list[str]:
    return [row.text[slice(*span)] for span, _ in statements(row.text)]


def _holds(matcher: Matcher, value: object) -> bool:
    def mark(text: str) -> str:
        return "" if matcher.may_state(text) and any(chosen(matcher, text, matcher.anywhere)) else text

    return bool(scrub_json(value, Scrub(mark)) != value)
