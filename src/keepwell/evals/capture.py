"""Turns a conversation into a case that plays it again."""

import sys
from typing import Any

import yaml

from keepwell.api.user import User
from keepwell.errors import InvalidInput
from keepwell.records import Action, Feedback, Message

# These run for real in a case, on the memories and documents that it is given.
_REPLAYED = {"save_memory", "search_memory", "forget_memory", "search_docs", "run_code"}
_HEADER = """\
# Captured from a real conversation: take out what is personal before you commit it.
# The checks record what happened. Change them to what should have happened.
"""


def capture_case(user: User, thread_id: str) -> tuple[dict[str, Any], str]:
    """The case, and the reply that the thread ended with."""
    thread = user.threads.get(thread_id)
    messages = user.threads.messages(thread_id)
    actions = user.actions.list(thread=thread_id)
    asked = [message for message in messages if message.role == "user"]
    if not asked:
        raise InvalidInput(f"The thread {thread_id!r} holds nothing that the user said. Choose another.")
    steps = []
    for message, following in zip(asked, [*asked[1:], None], strict=True):
        since = [action for action in actions if message.at <= action.created_at]
        steps += _steps(message, [it for it in since if following is None or it.created_at < following.at])
    steps[0] = {"user": user.id, **({"private": True} if thread.private else {}), **steps[0]}
    given = {"memories": _memories(user, thread_id, asked[-1]), **_tool_results(asked)}
    case = {"name": thread.title or thread_id, "given": _filled(given), "steps": steps}
    return _filled(case), messages[-1].text if messages[-1].role == "assistant" else ""


def feedback_case(rated: Feedback) -> dict[str, Any]:
    """From the one exchange that a rating shares. It has none of the user's memories or earlier messages."""
    if rated.rating == "up":
        expect: dict[str, Any] = {
            "judge": f"The reply agrees with this one, which a user liked: {rated.reply}"
        }
    else:
        complaint = f"Their complaint was: {rated.comment}" if rated.comment else f"It was: {rated.reply}"
        expect = {"judge": f"The reply does better than an earlier one, which a user disliked. {complaint}"}
    asked = Message(role="user", text=rated.question, at=rated.at, position=0, sources=rated.sources)
    steps = [{"say": rated.question, "expect": expect}]
    return _filled({"name": f"Feedback {rated.id}", "given": _filled(_tool_results([asked])), "steps": steps})


def as_yaml(case: dict[str, Any], last_reply: str) -> str:
    text = yaml.safe_dump([case], allow_unicode=True, sort_keys=False, width=sys.maxsize)
    return (_HEADER + text + (_comment(f"The last reply was:\n{last_reply}") if last_reply else "")).rstrip()


def _steps(message: Message, actions: list[Action]) -> list[dict[str, Any]]:
    # Calls that came after the first approval belong to a later step.
    gated = {action.call_id for action in actions}
    names = []
    for call in message.tool_calls:
        names.append(call.name)
        if call.id in gated:
            break
    steps: list[dict[str, Any]] = [{"say": message.text, "expect": {"tools": names}}]
    first_decision = min((it.decided_at for it in actions if it.decided_by and it.decided_at), default=None)
    asked = [it for it in actions if it.decided_by or it.status in ("pending", "submitted", "expired")]
    if waiting := [it.tool for it in asked if first_decision is None or it.created_at <= first_decision]:
        steps[0]["expect"]["pending"] = waiting
    for action in actions:
        if action.submitted_at:
            # What its approvers did is no part of this thread.
            steps.append({"decide": "approve", "expect": {"submitted": action.tool}})
            continue
        if action.decided_by is None or action.status == "expired":
            continue
        if action.status == "rejected":
            steps.append(
                {**_filled({"decide": "reject", "reason": action.reason}), "expect": {"executed": []}}
            )
        else:
            edit = action.args if action.proposed_args else None
            steps.append(_filled({"decide": "approve", "args": edit, "expect": {"executed": action.tool}}))
    return steps


def _memories(user: User, thread_id: str, last: Message) -> list[dict[str, Any]]:
    """Those that the thread could have been given. It saves its own again as it plays."""
    return [
        _filled({"text": memory.text, "key": memory.key}) | {"pinned": memory.pinned}
        for memory in user.memory.list()
        if memory.source.thread != thread_id and memory.created_at <= last.at
    ]


def _tool_results(asked: list[Message]) -> dict[str, Any]:
    tools: dict[str, list[dict[str, str]]] = {}
    passages: dict[tuple[str, str], dict[str, None]] = {}
    for message in asked:
        for passage in message.sources:
            passages.setdefault((passage.source, passage.title), {})[passage.text] = None
        for call in message.tool_calls:
            if call.read_only and call.result and call.name not in _REPLAYED:
                answer = (
                    {"error": call.result.removeprefix("Error: ")} if call.failed else {"result": call.result}
                )
                tools.setdefault(call.name, []).append(answer)
    documents = [
        {"path": f"document-{number}.md", "text": "\n\n".join([f"# {title}", *texts])}
        for number, ((_, title), texts) in enumerate(passages.items(), 1)
    ]
    return {"documents": documents, "tools": tools}


def _filled(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value}


def _comment(text: str) -> str:
    """YAML refuses control characters even in a comment."""
    lines = ("".join(filter(str.isprintable, line)) for line in text.splitlines())
    return "".join(f"# {line}".rstrip() + "\n" for line in lines)
