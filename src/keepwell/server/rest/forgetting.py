"""Forgetting a memory, a topic or a message, and what a reply could see."""

from typing import Self

from fastapi import APIRouter
from pydantic import model_validator

from keepwell.records import Depth, Memory, Receipt
from keepwell.server.rest.paging import Page, only_page
from keepwell.server.services import Body, Me, PathId

router = APIRouter(prefix="/v1", tags=["forgetting"])


class Forget(Body):
    """Give `memory`, or `text`, or `thread` with `position`."""

    memory: str | None = None
    """A memory's id or key."""
    text: str | None = None
    """A statement or a topic, whether or not it was saved."""
    thread: str | None = None
    position: int | None = None
    preview: bool = False
    """Only list what would go."""
    depth: Depth = "statements"
    keep: tuple[str, ...] = ()
    """The ids of the preview's items to spare."""

    @model_validator(mode="after")
    def _names_one_thing(self) -> Self:
        named = [each for each in (self.memory, self.text, self.thread) if each is not None]
        if len(named) != 1 or (self.thread is None) != (self.position is None):
            raise ValueError("give memory, or text, or thread with position")
        return self


@router.post("/forget")
def forget(body: Forget, user: Me) -> Receipt:
    """It waits for the caller's running turns, and goes on even if the connection closes."""
    how = (body.preview, body.depth, body.keep)
    if body.thread is not None and body.position is not None:
        return user.threads.forget(body.thread, body.position, *how)
    if body.memory is not None:
        return user.memory.forget(body.memory, *how)
    return user.forget(body.text or "", *how)


@router.get("/threads/{id}/messages/{position}/memories")
def list_memories_seen(id: PathId, position: int, user: Me) -> Page[Memory]:
    """Why did it say that? The memories that the turn of this reply was given."""
    return only_page(user.threads.memories_seen(id, position))
