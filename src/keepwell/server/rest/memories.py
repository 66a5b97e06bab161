"""Long-term memory."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query

from keepwell.records import Depth, Memory, MemoryPair, Mention, Receipt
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
    said_at: str | None = None
    """When the user said it, if not just now."""


class MemoryChange(Body):
    text: str | None = None
    pinned: bool | None = None


class Recalled(Body):
    memories: list[Memory]
    mentions: list[Mention]
    text: str
    """Both, as the model is given them."""


class Choice(Body):
    keep: Literal["newer", "older", "both"]


@router.get("/memories")
def list_memories(user: Me, page: Pager) -> Page[Memory]:
    return page(user.memory.list)


@router.post("/memories", status_code=201)
def add_memory(body: NewMemory, user: Me) -> Memory:
    return user.memory.save(**body.model_dump())


@router.get("/memories/search")
def search_memories(q: SearchText, user: Me, limit: SearchLimit = 5, at: str | None = None) -> Page[Memory]:
    """With `at`, an ISO 8601 date or time, among those that held then."""
    return only_page(user.memory.search(q, limit=limit, at=at))


@router.get("/memories/recall")
def recall(q: SearchText, user: Me) -> Recalled:
    """What a turn would be given for this message."""
    found = user.memory.recall(q)
    return Recalled(memories=found.memories, mentions=found.mentions, text=str(found))


@router.post("/memories/mentions", status_code=201)
def save_mention(mention: Mention, user: Me) -> Memory:
    """Make a memory of a mention, as a reply or a recall gave it."""
    return user.memory.save_mention(mention)


@router.get("/memories/review")
def list_pairs(user: Me, page: Pager) -> Page[MemoryPair]:
    """Pairs of memories that may repeat or contradict each other, newest first."""
    return page(lambda limit, offset: user.memory.review()[offset : offset + limit])


@router.post("/memories/review/{id}", status_code=204)
def resolve_pair(id: PathId, body: Choice, user: Me) -> None:
    """The memory that is not kept moves to the other's history."""
    user.memory.resolve(id, body.keep)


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
