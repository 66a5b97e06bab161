"""Long-term memory."""

from typing import Annotated, Any

from fastapi import APIRouter, Query

from keepwell.records import Depth, Memory, Receipt
from keepwell.server.rest.paging import Page, Pager, SearchLimit, SearchText, only_page
from keepwell.server.services import Body, Me, PathId

router = APIRouter(prefix="/v1", tags=["memories"])


class NewMemory(Body):
    text: str
    key: str | None = None
    """A newer memory with the same key supersedes this one."""
    pinned: bool | None = None
    replaces: str | None = None
    """The id of the memory that this one supersedes."""
    expires: str | None = None
    """An ISO 8601 date or time."""


class MemoryChange(Body):
    text: str | None = None
    pinned: bool | None = None


@router.get("/memories")
def list_memories(user: Me, page: Pager) -> Page[Memory]:
    return page(user.memory.list)


@router.post("/memories", status_code=201)
def add_memory(body: NewMemory, user: Me) -> Memory:
    return user.memory.save(**body.model_dump())


@router.get("/memories/search")
def search_memories(q: SearchText, user: Me, limit: SearchLimit = 5) -> Page[Memory]:
    return only_page(user.memory.search(q, limit=limit))


@router.get("/memories/export")
def export_memories(user: Me) -> list[dict[str, Any]]:
    """Every memory with its history, as `keepwell memory import` reads it."""
    return user.memory.export()


@router.patch("/memories/{id}")
def edit_memory(id: PathId, body: MemoryChange, user: Me) -> Memory:
    """Pin, unpin or reword. New text supersedes the old, so it has a new id."""
    return user.memory.edit(id, text=body.text, pinned=body.pinned)


@router.get("/memories/{id}/history")
def list_history(id: PathId, user: Me, page: Pager) -> Page[Memory]:
    """What this memory superseded, newest first."""
    return page(lambda limit, offset: user.memory.history(id)[offset : offset + limit])


@router.delete("/memories/{id}")
def forget_memory(
    id: PathId,
    user: Me,
    preview: bool = False,
    depth: Depth = "statements",
    keep: Annotated[list[str] | None, Query()] = None,
) -> Receipt:
    """Forget a fact everywhere, by its id or key. With `preview`, only say what would go."""
    return user.memory.forget(id, preview, depth, keep or ())
