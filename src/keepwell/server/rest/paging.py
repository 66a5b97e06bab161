"""Lists come a page at a time."""

from collections.abc import Callable
from typing import Annotated, Any, Generic, TypeVar

from fastapi import Depends, Query
from pydantic import BaseModel, Field

T = TypeVar("T")


class Page(BaseModel, Generic[T]):
    items: list[T]
    next_offset: int | None = Field(description="The offset of the next page, or null on the last.")


async def _pager(
    limit: Annotated[int, Query(ge=1, le=1000)] = 200, offset: Annotated[int, Query(ge=0, le=10**9)] = 0
) -> Callable[..., Page[Any]]:
    def page(fetch: Callable[..., list[T]], *args: Any, **filters: Any) -> Page[T]:
        items = fetch(*args, **filters, limit=limit + 1, offset=offset)
        return Page(items=items[:limit], next_offset=offset + limit if len(items) > limit else None)

    return page


def only_page(items: list[T]) -> Page[T]:
    return Page(items=items, next_offset=None)


Pager = Annotated[Callable[..., Page[Any]], Depends(_pager)]
SearchText = Annotated[str, Query(min_length=1, description="What to look for.")]
SearchLimit = Annotated[int, Query(ge=1, le=100)]
