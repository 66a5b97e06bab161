"""What the page reads and streams. These routes change with the page, so they are no part of the API."""

import hashlib
from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import StrictBool, TypeAdapter
from starlette.concurrency import run_in_threadpool

from keepwell.api.user import User, answer_again
from keepwell.approvals import ledger
from keepwell.errors import NotFound
from keepwell.language.text import fold, stem, words
from keepwell.records import Action, Memory, Thread
from keepwell.server.page.live import LiveTurn
from keepwell.server.page.markdown import Node, blocks
from keepwell.server.page.view import ThreadView, TurnView, thread_view
from keepwell.server.services import Body, Me, PathId, Shared
from keepwell.server.stored import stored_message
from keepwell.server.turns import EventStream
from keepwell.text import clean
from keepwell.threads import titles
from keepwell.tools.builtin.smtp import message_id_for

router = APIRouter(prefix="/v1/page", include_in_schema=False)
_VIEW = TypeAdapter(ThreadView)
_MEMORIES_SHOWN = 200
Position = Annotated[int, Query(ge=0, le=10**9)]
Words = Annotated[str, Query(max_length=200)]


class Overview(Body):
    threads: list[Thread]
    more_threads: bool
    inbox: list[Action]


class FoundThread(Body):
    thread: Thread
    excerpt: str | None


class FoundMemories(Body):
    items: list[Memory]
    found: int
    total: int


class Text(Body):
    text: str


class Sending(Text):
    id: str
    private: bool


class Deciding(Body):
    approve: StrictBool
    args: dict[str, Any] | None = None
    reason: str | None = None
    note: str | None = None
    revision: int | None = None


@router.get("/overview")
def get_overview(user: Me, limit: Position = 50) -> Overview:
    threads = user.threads.list(limit + 1)
    inbox = [*user.actions.list("unknown"), *user.actions.list("pending")]
    return Overview(threads=threads[:limit], more_threads=len(threads) > limit, inbox=inbox)


@router.get("/threads")
def find_threads(q: Words, user: Me, shared: Shared) -> list[FoundThread]:
    with shared.db.read() as connection:
        found = titles.matching(connection, user.id, clean(q))
    return [FoundThread(thread=thread, excerpt=excerpt) for thread, excerpt in found]


@router.get("/memories")
def filter_memories(user: Me, q: Words = "") -> FoundMemories:
    """Those that have every word, in any form or as a word's beginning. Pinned first, then the newest."""
    wanted, memories = words(q), user.memory.list()

    def matches(memory: Memory) -> bool:
        text = fold(f"{memory.key or ''} {memory.text}")
        return all(word in text or stem(word) in text for word in wanted)

    found = sorted(filter(matches, reversed(memories)), key=lambda memory: not memory.pinned)
    return FoundMemories(items=found[:_MEMORIES_SHOWN], found=len(found), total=len(memories))


@router.post("/markdown")
def parse_markdown(body: Text) -> list[Node]:
    return blocks(body.text[:20_000])


@router.get("/threads/{id}")
def get_thread_view(
    id: PathId,
    user: Me,
    shared: Shared,
    start: Position | None = None,
    version: str = "",
    unsent: Annotated[list[str], Query(max_length=50)] = [],  # noqa: B006 - FastAPI copies it
) -> dict[str, Any]:
    """The view is left out if it is still at `version`. `stored` are those of `unsent` that did arrive."""
    stored = [key for key in unsent if stored_message(shared.db, user.id, key)]
    view = thread_view(user, id, start)
    for card in view.cards:
        if card.action.tool == "send_message" and (smtp := shared.assistant.settings.smtp):
            card.message_id = message_id_for(smtp, card.action.id)
    current = hashlib.sha256(_VIEW.dump_json(view)).hexdigest()[:16]
    if current == version:
        return {"version": current, "stored": stored}
    for part in (part for turn in view.turns for part in turn.parts if part.kind == "text"):
        part.blocks = blocks(part.text)
    return {"version": current, "stored": stored, "view": _VIEW.dump_python(view, mode="json")}


@router.post("/threads/{id}/messages")
async def stream_message(id: PathId, body: Sending, user: Me, shared: Shared) -> EventStream:
    events = user.astream(body.text, thread=id, private=body.private, idempotency_key=body.id)
    stream = await shared.turns.stream(events)
    if not (row := await run_in_threadpool(stored_message, shared.db, user.id, body.id)):
        raise NotFound("This thread has just been deleted.")
    return EventStream(LiveTurn(user, id, TurnView(row.position, row.text)).frames(stream))


@router.post("/threads/{id}/messages/{position}/retry")
async def stream_retry(id: PathId, position: int, user: Me, shared: Shared) -> EventStream:
    events = await run_in_threadpool(answer_again, user, id, position)
    turn = await run_in_threadpool(_turn_at, user, id, position)
    turn.parts = [part for part in turn.parts if part.call]
    return EventStream(LiveTurn(user, id, turn).frames(await shared.turns.stream(events)))


@router.post("/actions/{id}/decision")
async def stream_decision(id: PathId, body: Deciding, user: Me, shared: Shared) -> EventStream:
    """For the caller's own actions, whose turn then goes on."""

    def waiting() -> tuple[str, TurnView]:
        with shared.db.read() as connection:
            action = ledger.find(connection, user.id, id)
        return action.thread, _turn_at(user, action.thread, action.position)

    live = LiveTurn(user, *await run_in_threadpool(waiting))
    return EventStream(live.frames(await shared.turns.stream(user.astream_decision(id, **body.model_dump()))))


def _turn_at(user: User, thread: str, position: int) -> TurnView:
    turn = thread_view(user, thread, position).turns[0]
    turn.failure = None
    return turn
