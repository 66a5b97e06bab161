"""Makes a window whole again after a run that did not finish.

Such a run is never resumed, because that could repeat a write. It is closed: every open call gets a
result, and what its checkpoint lost comes back from the transcript and the ledger.
"""

from collections.abc import Sequence

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolMessage

from keepwell.approvals.outcomes import outcome_message
from keepwell.storage.rows import ActionRow
from keepwell.threads.checkpoints import TRANSCRIPT_ID

_CANCELLED = "Cancelled: the turn was stopped before this call gave a result."


def message_id(position: int) -> str:
    return f"{TRANSCRIPT_ID}{position}"


def from_transcript(position: int, role: str, text: str) -> AnyMessage:
    return (HumanMessage if role == "user" else AIMessage)(text, id=message_id(position))


def last_turn(window: Sequence[AnyMessage], default: int) -> int:
    """The position of the newest user's message in the window."""
    asked = (str(each.id) for each in reversed(window) if isinstance(each, HumanMessage))
    return next(
        (int(name.removeprefix(TRANSCRIPT_ID)) for name in asked if name.startswith(TRANSCRIPT_ID)), default
    )


def restored(
    window: Sequence[AnyMessage],
    unseen: Sequence[tuple[int, str, str]],
    actions: Sequence[ActionRow],
    since: int,
) -> list[AnyMessage]:
    shown = {message.id for message in window}
    lost = [row for row in actions if row.position >= since and row.message_id not in shown]
    messages = _answered(window, {(row.message_id, row.call_id): row for row in actions})
    for position, role, text in unseen:
        messages += _replayed([row for row in lost if row.position < position])
        lost = [row for row in lost if row.position >= position]
        messages.append(from_transcript(position, role, text))
    return messages + _replayed(lost)


def _answered(window: Sequence[AnyMessage], actions: dict[tuple[str, str], ActionRow]) -> list[AnyMessage]:
    messages: list[AnyMessage] = []
    for at, message in enumerate(window):
        if isinstance(message, ToolMessage):
            continue
        messages.append(message)
        if not isinstance(message, AIMessage):
            continue
        results = {}
        for following in window[at + 1 :]:
            if isinstance(following, AIMessage):
                break
            if isinstance(following, ToolMessage):
                results[following.tool_call_id] = following
        for call in message.tool_calls:
            call_id = str(call["id"])
            action = actions.get((str(message.id), call_id))
            if action and (call_id not in results or action.resolved_by):
                results[call_id] = outcome_message(action)
            elif call_id not in results:
                results[call_id] = ToolMessage(
                    _CANCELLED, tool_call_id=call_id, name=call["name"], status="error"
                )
        messages += results.values()
    return messages


def _replayed(actions: Sequence[ActionRow]) -> list[AnyMessage]:
    messages: list[AnyMessage] = []
    for step in dict.fromkeys(row.message_id for row in actions):
        together = [row for row in actions if row.message_id == step]
        calls = [
            {"name": row.tool, "args": row.proposed_args or row.args, "id": row.call_id} for row in together
        ]
        messages += [AIMessage("", id=step, tool_calls=calls), *map(outcome_message, together)]
    return messages
