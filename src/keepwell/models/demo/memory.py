"""The demo model's rules for saving, recalling and forgetting."""

import re

from keepwell.models.demo import documents as demo_documents
from keepwell.models.demo.facts import (
    is_negative,
    key_for,
    said_back,
    stated_facts,
    subject,
    supersedes,
    topics,
)
from keepwell.models.demo.request import DemoTurn, Result, bare

_FOUND = re.compile(r"^- \[([^\]]+)\] (.+)$", re.MULTILINE)
_FORGET = re.compile(
    r"(?:forget|stop remembering|(?:don't|do not) remember|(?:delete|remove|erase)(?=.*\b(?:memory|memories"
    r"|fact|preferences?|allerg\w+|know|said|told|that I)\b))\b ?(?:about |that (?=\w))?(.*)",
    re.I,
)
_EVERYTHING = re.compile(
    r"who am I|.*\babout (?:me|myself)$|what (?:do you (?:know|remember)|have I told you|have you saved)$"
    r"|(?:what are|list|show|tell)(?: me)?(?: all)?(?: of)? (?:my|your)(?: saved)? (?:preferences|memories)$",
    re.I,
)
_ONLY_ABOUT_ME = re.compile(
    r"\bI (?:\w+ )?(?:like|prefer|love|enjoy|hate|dislike|live|own|speak|play|say|said|tell|told)\b"
    r"|\b(?:am I|I'm|I am|do I have|my)\b.*\b(?:allerg|intoleran|favou?rite|prefer|name\b)|\byou remember\b"
    r"|\bwhere (?:do I work|am I from)|\bcall me\b",
    re.I,
)
_MAYBE_ABOUT_ME = re.compile(r"\b(?:am I|(?:do|did|can't) I|(?:is|are|'s|does|know|about|me) my)\b", re.I)
_ABOUT_RULES = re.compile(r"\b(?:(?:can|may|should|must|if|how do) I|I (?:need|get|have to)|allowed)\b", re.I)
_VAGUE = topics("like have")


def save(turn: DemoTurn, facts: list[str]) -> str:
    if "save_memory" not in turn.tools:
        return "Not saved: memory is off in this conversation."
    calls = [_arguments(turn, fact) for fact in dict.fromkeys(facts)]
    results = turn.use_each("save_memory", calls)
    saved = [args["fact"] for args, result in zip(calls, results, strict=True) if _is_saved(result)]
    # A refused fact is never repeated: it may be a secret.
    problems = {each.problem.removeprefix("Not saved: "): None for each in results if not _is_saved(each)}
    answers = [f"Saved{listed(saved)}"] if saved else []
    return "\n\n".join(answers + [f"Not saved: {problem}" for problem in problems])


def _arguments(turn: DemoTurn, fact: str) -> dict[str, str]:
    if key := key_for(fact):
        return {"fact": fact, "key": key}
    if any(supersedes(fact, memory) for memory in turn.memories):
        for memory_id, text in _search(turn, fact).items():
            if supersedes(fact, text):
                return {"fact": fact, "replaces": memory_id}
    return {"fact": fact}


def _is_saved(result: Result) -> bool:
    return result.text.startswith("Saved")


def recall(turn: DemoTurn, request: str) -> str | None:
    question = bare(request)
    if _EVERYTHING.match(question):
        known = list(_search(turn, "").values()) or turn.memories
        return f"Here is what I have on record{listed(known)}" if known else _no_record(turn, "about you")
    framing = f"{turn.leans_on(request)} {question}"
    certain = _ONLY_ABOUT_ME.search(framing)
    if _ABOUT_RULES.search(framing) or not (certain or _MAYBE_ABOUT_ME.search(framing)):
        return None
    wanted = topics(question)
    known = turn.memories
    if not _about(wanted, known):
        known = list(dict.fromkeys([*_search(turn, question).values(), *known]))
    best = _about(wanted, known)
    # "What is my leave allowance?" may be a question for the documents, unless one memory covers it all.
    if not (certain or (best and wanted <= topics(best[0]))):
        quoted = demo_documents.find(turn, request)
        if quoted.answers:
            return quoted.text
    if best:
        return f"From what you have told me{listed(best)}"
    near = [memory for memory in known if topics(memory) & topics(framing)]
    return _no_record(turn, "of that") + (f" The nearest I have{listed(near[:3])}" if near else "")


def _about(wanted: set[str], memories: list[str]) -> list[str]:
    wanted = wanted - _VAGUE or wanted
    shared = {memory: len(wanted & topics(memory)) for memory in memories}
    return [memory for memory, count in shared.items() if count and count == max(shared.values())]


def _no_record(turn: DemoTurn, of_what: str) -> str:
    if "search_memory" not in turn.tools and not turn.memories:
        return "I don't know: memory is off in this conversation."
    return f"I don't know: I have no record {of_what}."


def forget(turn: DemoTurn, request: str) -> str | None:
    found = _FORGET.fullmatch(bare(request))
    if not found:
        return None
    target = re.sub(r" from (?:your )?memory$", "", found[1])
    if not topics(target) - topics("everything"):
        if re.search(r"\b(?:everything|all|me)\b", target, re.I):
            return "I forget one fact at a time. To remove everything about you, run `keepwell erase`."
        just_told = stated_facts(turn.said_before[-1]) if turn.said_before else []
        if len(just_told) != 1:
            return "Nothing was forgotten. Tell me which fact to forget."
        target = just_told[0]
    if not {"search_memory", "forget_memory"} <= set(turn.tools):
        return "Nothing was forgotten: memory is off in this conversation."
    matches = {key: text for key, text in _search(turn, target).items() if _names(target, text)}
    matches = {key: text for key, text in matches.items() if topics(text) == topics(target)} or matches
    if not matches:
        return "I found no memory that says that, so nothing was forgotten."
    if len(matches) > 1 and not re.match(r"(?:everything|all)\b", target, re.I):
        return f"Nothing was forgotten yet. Tell me which of these to forget{listed(list(matches.values()))}"
    results = turn.use_each("forget_memory", [{"id_or_key": memory_id} for memory_id in matches])
    problems = [each.problem for each in results if not each.text.startswith("Forgotten")]
    return (
        f"Not forgotten: {problems[0].removeprefix('Not forgotten: ')}"
        if problems
        else "Done: I have forgotten that."
    )


def _names(target: str, memory: str) -> bool:
    """Forgetting cannot be undone, so every word of the request must be in the memory."""
    wanted = topics(target) - topics("everything")
    if re.match(r"(?:I|my)\b", target, re.I) and not subject(memory) <= wanted:
        return False
    if re.match(r"I\b", target, re.I) and is_negative(target) != is_negative(memory):
        return False
    return wanted <= topics(memory)


def _search(turn: DemoTurn, query: str) -> dict[str, str]:
    return dict(_FOUND.findall(turn.use("search_memory", query=query).text))


def listed(memories: list[str]) -> str:
    """The end of a sentence that introduces some memories."""
    lines = [said_back(memory) for memory in memories]
    if len(lines) == 1:
        return f": {lines[0]}."
    return ":\n\n" + "\n".join(f"- {line[:1].upper()}{line[1:]}." for line in lines)
