"""Conversations."""

from typing import Any

from fastapi import APIRouter

from keepwell.records import Hit, Message, Receipt, Reply, Thread, Window
from keepwell.server.response_formats import checked_schema
from keepwell.server.rest.paging import Page, Pager, SearchLimit, SearchText, only_page
from keepwell.server.services import Body, IdempotencyKey, Me, PathId, Shared
from keepwell.threads import catalog, titles

router = APIRouter(prefix="/v1", tags=["threads"])


class NewMessage(Body):
    text: str
    private: bool = False
    """For a new thread: it reads no memory, writes none, and is never searched."""
    response_format: dict[str, Any] | None = None
    """The JSON Schema of an object. The answer is checked against it, and given as `structured`."""


class ThreadChange(Body):
    title: str
    """If empty, the thread is named after its first message again."""


@router.post("/threads/{id}/messages")
async def send_message(
    id: PathId, body: NewMessage, user: Me, shared: Shared, key: IdempotencyKey = None
) -> Reply:
    """Run a turn. The thread is made on first use."""
    wanted = checked_schema(body.response_format)
    return await shared.turns.run(
        user.asend(body.text, id, body.private, idempotency_key=key, response_format=wanted)
    )


@router.get("/threads")
def list_threads(user: Me, page: Pager) -> Page[Thread]:
    return page(user.threads.list)


@router.get("/threads/{id}")
def get_thread(id: PathId, user: Me) -> Thread:
    return user.threads.get(id)


@router.patch("/threads/{id}")
def rename_thread(id: PathId, body: ThreadChange, user: Me, shared: Shared) -> Thread:
    with shared.db.write() as connection:
        titles.rename(connection, catalog.find(connection, user.id, id).key, body.title)
    return user.threads.get(id)


@router.get("/threads/{id}/messages")
def list_messages(id: PathId, user: Me, page: Pager) -> Page[Message]:
    """The transcript, oldest first."""
    return page(user.threads.messages, id)


@router.get("/threads/{id}/window")
def get_window(id: PathId, user: Me) -> Window:
    """Short-term memory: what the model is given of this thread."""
    return user.threads.window(id)


@router.post("/threads/{id}/stop", status_code=204)
def stop_turn(id: PathId, user: Me) -> None:
    """Ask the running turn to stop, on whichever replica it is."""
    user.threads.stop(id)


@router.delete("/threads/{id}")
def delete_thread(id: PathId, user: Me) -> Receipt:
    return user.threads.delete(id)


@router.get("/messages/search")
def search_conversations(q: SearchText, user: Me, limit: SearchLimit = 5) -> Page[Hit]:
    return only_page(user.threads.search(q, limit=limit))
