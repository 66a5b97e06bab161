"""Which of a small model's choices the conversation can justify. The model picks; a guard can only veto."""

import re
from collections.abc import Collection

from keepwell.language.text import terms
from keepwell.models.json_calling import cues
from keepwell.models.json_calling.prompt import Conversation
from keepwell.models.json_calling.schema import NO_TOOL

_LISTED_MEMORY = re.compile(r"^- \[([^\]]+)\] (.+)$", re.MULTILINE)
_LOOKUPS = ("search_docs", "search_memory", "search_conversations", "web_search")
_FAILURES_A_TURN = 2
_STEPS_A_REQUEST = 2  # A look-up, and the action that needed it.


def vetoes(conversation: Conversation, names: Collection[str]) -> dict[str, str]:
    """The choices that are ruled out, `NO_TOOL` among them, each with the reason."""
    request = conversation.request
    ran = {step.tool for step in conversation.steps}
    found = {}
    if not facts_to_save(conversation):
        found["save_memory"] = "the user stated no lasting fact"
    if not recipients(conversation):
        found["send_message"] = "there is no address to write to"
    if not (_forgetting(conversation) or cues.ABOUT_THE_USER.search(request)):
        found["search_memory"] = "the question is not about the user"
    if len(conversation.said) == 1 and not cues.COMPUTABLE.search(request):
        found["run_code"] = "there is nothing to work out"
    if not memories_to_forget(conversation):
        found["forget_memory"] = "no memory that the user asked to forget has been found"
    if "search_docs" in names and "search_docs" not in ran:
        if cues.ABOUT_THE_ORGANISATION.search(request):
            found["web_search"] = "the organisation's own documents come first"
        if not ran and cues.asks_for_a_fact(request):
            found[NO_TOOL] = "a question of fact needs a source"
    if cues.IN_NO_DOCUMENT.search(request) and not cues.asks_for_a_fact(request):
        found["search_docs"] = "no document knows the user's tastes"
    if owed := _owed(conversation, names):
        found |= {name: f"{owed} comes first" for name in (*_LOOKUPS, NO_TOOL) if name != owed}
    return found


def settled(conversation: Conversation, names: Collection[str], veto: str | None = None) -> str | None:
    """The next choice, if it is too plain to ask the model for. `veto` is a choice of its that fell."""
    if (veto or conversation.steps) and (owed := _owed(conversation, names)):
        return owed
    if veto in ("save_memory", "send_message", "forget_memory") and not cues.asks_for_a_fact(
        conversation.request
    ):
        return NO_TOOL
    if veto == "search_memory" and "save_memory" in names and facts_to_save(conversation):
        return "save_memory"  # It took a statement about the user for a question.
    if veto == "search_docs":
        return NO_TOOL  # What was recalled is in the prompt.
    if veto == "web_search":
        return "search_docs"
    return NO_TOOL if _finished(conversation, names) else None


def _owed(conversation: Conversation, names: Collection[str]) -> str | None:
    """A memory tool that the user's wording plainly calls for, and that has not run."""
    ran = {step.tool for step in conversation.steps}
    due = {
        "forget_memory": memories_to_forget(conversation),
        "search_memory": "forget_memory" in names and _forgetting(conversation),
        "save_memory": set(cues.plainly_lasting(conversation.request)) & set(facts_to_save(conversation)),
        "search_conversations": cues.ABOUT_AN_EARLIER_CHAT.search(conversation.request),
    }
    return next((name for name, is_due in due.items() if is_due and name in names and name not in ran), None)


def _finished(conversation: Conversation, names: Collection[str]) -> bool:
    """Left to itself, a small model goes on calling tools for as long as any is on offer."""
    steps, request = conversation.steps, conversation.request
    if not steps:
        return False
    if steps[-1].failed:
        return sum(step.failed for step in steps) >= _FAILURES_A_TURN
    if steps[-1].result.startswith(("Rejected", "Unknown")):
        return True
    done, asked = sum(not step.failed for step in steps), cues.count_requests(request)
    if "send_message" in names and cues.ADDRESS.search(request):
        return not recipients(conversation) or done >= asked * _STEPS_A_REQUEST
    return done >= asked


def is_general_question(conversation: Conversation) -> bool:
    """One that needs no detail from the user: "How long does delivery take?", not "Where is mine?"."""
    request = conversation.request
    return not conversation.steps and cues.asks_for_a_fact(request) and not cues.OWN_CASE.search(request)


def facts_to_save(conversation: Conversation) -> list[str]:
    """Only the user's own words are ever saved, so neither an example nor a tool's result can be."""
    previous = conversation.said[-2] if len(conversation.said) > 1 else ""
    tried = [step.args.get("fact") for step in conversation.steps if step.tool == "save_memory"]
    return [fact for fact in cues.possibly_lasting(conversation.request, previous) if fact not in tried]


def recipients(conversation: Conversation) -> list[str]:
    """Addresses in the request, or else anywhere that the model could have read one, less those done."""
    named = cues.ADDRESS.findall(conversation.request) or cues.ADDRESS.findall(conversation.text)
    done = [step.args.get("to") for step in conversation.steps if not step.failed]
    return [address for address in dict.fromkeys(named) if address not in done]


def memories_to_forget(conversation: Conversation) -> list[str]:
    """Ids of the memories that best match the words after "forget". Erasing cannot be undone."""
    wanted = _forgetting(conversation)
    results = "\n".join(step.result for step in conversation.steps if step.tool == "search_memory")
    shared = {key: len(wanted & set(terms(text))) for key, text in _LISTED_MEMORY.findall(results)}
    best = [key for key, count in shared.items() if count == max(shared.values()) > len(wanted) / 2]
    done = any(step.tool == "forget_memory" for step in conversation.steps)
    return best if len(best) == 1 and not done else []


def _forgetting(conversation: Conversation) -> set[str]:
    request = conversation.request
    return cues.to_forget(request) if cues.is_the_users_own(request) else set()


def left_undone(conversation: Conversation, names: Collection[str]) -> str:
    """What to tell the model before it replies, or it will say that it did as it was asked."""
    ran = {step.tool for step in conversation.steps}
    if "forget_memory" in names and "forget_memory" not in ran and _forgetting(conversation):
        return "Nothing was forgotten. Say so, and ask me for the fact in the words that were saved."
    if conversation.steps and conversation.steps[-1].result.startswith("Rejected"):
        return "I cancelled that, so it was not done. Tell me briefly that it is cancelled."
    return ""
