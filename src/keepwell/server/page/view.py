"""The one model of a thread that the page draws, whether a turn is running or was stored long ago."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from keepwell.api.user import User
from keepwell.approvals import ledger
from keepwell.records import Action, Memory, Mention, Passage, Thread, ToolCall, Window
from keepwell.server.page.markdown import Node
from keepwell.storage.rows import ActionRow, MessageRow
from keepwell.threads import catalog, transcript

_MESSAGES_AT_FIRST = 100
_MAY_HAVE_HAPPENED = ("done", "running", "unknown")


@dataclass
class Part:
    kind: Literal["text", "notice", "call"]
    text: str = ""
    # The text as Markdown, filled in as it is sent.
    blocks: list[Node] = field(default_factory=list)
    # Of a reply that is in the transcript, with its rating.
    position: int | None = None
    rating: str | None = None
    call: ToolCall | None = None
    action: Action | None = None


@dataclass
class Failure:
    message: str
    stopped: bool = False


@dataclass
class TurnView:
    """A user's message, and all that was shown in answer. An import may begin with no message."""

    position: int
    text: str | None
    parts: list[Part] = field(default_factory=list)
    sources: list[Passage] = field(default_factory=list)
    recalled: list[Memory] = field(default_factory=list)
    mentions: list[Mention] = field(default_factory=list)
    # None stands for one that has been changed or forgotten since.
    saved: list[Memory | None] = field(default_factory=list)
    forgot: bool = False
    failure: Failure | None = None


@dataclass
class Card:
    """An action that needs its requester."""

    action: Action
    # The latest equal call that has happened, or may have.
    repeats: Action | None
    # Of a mail, to look for in the mail server's log.
    message_id: str | None = None


@dataclass
class ThreadView:
    thread: Thread
    turns: list[TurnView]
    cards: list[Card]
    window: Window


def thread_view(user: User, thread: str, start: int | None = None) -> ThreadView:
    """The turns from the message at `start` on, or else the latest."""
    memories = user.memory._memories
    ledger.catch_up(memories.db, user.id)
    # Read first, so that a turn which ends meanwhile is taken for running rather than for dead.
    found = user.threads.get(thread)
    start = max(0, found.length - _MESSAGES_AT_FIRST) if start is None else start
    with memories.db.read() as connection:
        key = catalog.find(connection, user.id, thread).key
        rows = transcript.read(connection, key, start)
        actions = ledger.since(connection, key, 0)
    details = [row.details for row in rows if row.details]
    ids = {id for each in details for id in (*each["recalled"], *each.get("saved", []))}
    current = {memory.id: memory for memory in memories.with_ids(user.id, list(ids))} if ids else {}
    ratings = {each.position: each.rating for each in user.threads.feedback(thread)}
    said = user.memory._recall.mentioned(user.id, details)
    turns = [_turn(exchange, actions, current, said, ratings) for exchange in _exchanges(rows)]
    if turns and not (found.busy or rows[-1].role == "assistant" or rows[-1].details):
        turns[-1].failure = Failure("This message got no reply.")
    cards = [_card(user, ledger.to_action(row)) for row in actions if row.status in ("pending", "unknown")]
    return ThreadView(found, turns, cards, user.threads.window(thread))


def _exchanges(rows: list[MessageRow]) -> list[list[MessageRow]]:
    exchanges: list[list[MessageRow]] = []
    for row in rows:
        if row.role == "user" or not exchanges:
            exchanges.append([])
        exchanges[-1].append(row)
    return exchanges


def _turn(
    exchange: list[MessageRow],
    actions: list[ActionRow],
    memories: dict[str, Memory],
    mentions: dict[int, Mention],
    ratings: dict[int, Any],
) -> TurnView:
    first, details = exchange[0], exchange[0].details or {}
    replies = {
        row.position: Part("text", row.text, position=row.position, rating=ratings.get(row.position))
        for row in exchange
        if row.role == "assistant"
    }
    error = details.get("error")
    return TurnView(
        position=first.position,
        text=first.text if first.role == "user" else None,
        parts=list(_parts(details, replies, [row for row in actions if row.position == first.position])),
        sources=[Passage(**each) for each in details.get("sources", [])],
        recalled=[memories[id] for id in details.get("recalled", []) if id in memories],
        mentions=[mention for number, mention in mentions.items() if number in details.get("mentions", [])],
        saved=[memories.get(id) for id in dict.fromkeys(details.get("saved", []))],
        forgot=details.get("forgot", False),
        failure=error and Failure(error["public"], error["stopped"]),
    )


def _parts(details: dict[str, Any], replies: dict[int, Part], actions: list[ActionRow]) -> Iterator[Part]:
    calls = {key: Part("call", call=ToolCall(**call)) for key, call in details.get("tool_calls", {}).items()}
    for row in actions:
        # After a crash, only the ledger knows of a call.
        known = Part("call", call=ToolCall(id=row.call_id, name=row.tool, args=row.args))
        calls.setdefault(f"{row.message_id} {row.call_id}", known).action = ledger.to_action(row)
    for shown in details.get("shown", []):
        if shown.get("call") in calls:
            yield calls.pop(shown["call"])
        elif shown.get("reply") in replies:
            yield replies.pop(shown["reply"])
        elif "text" in shown:
            yield Part("text", shown["text"])
        elif "notice" in shown:
            yield Part("notice", shown["notice"])
    # What has no recorded place: an imported turn, one of format 0001, or a later report of an action.
    yield from calls.values()
    yield from replies.values()


def _card(user: User, action: Action) -> Card:
    equal = [
        each
        for status in _MAY_HAVE_HAPPENED
        for each in user.actions.list(status)
        if (each.tool, each.args) == (action.tool, action.args) and each.created_at < action.created_at
    ]
    return Card(action, max(equal, key=lambda each: each.created_at, default=None))
