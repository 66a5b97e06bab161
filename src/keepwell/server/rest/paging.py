"""Lists come a page at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Generic, TypeVar

from fastapi import Depends, Query
from pydantic import BaseModel, Field

T = TypeVar("T")


class Page(BaseModel, Generic[T]):
    items: list[T]
    next_offset: int | None = Field(description="The offset of the next page, or null on the last.")


@dataclass
class _Pager:
    limit: int
    offset: int

    def __call__(self, fetch: Callable[..., list[T]]) -> Page[T]:
        items = fetch(limit=self.limit + 1, offset=self.offset)
        more = len(items) > self.limit
        return Page(items=items[: self.limit], next_offset=self.offset + self.limit if more else None)


async def _pager(
    limit: Annotated[int, Query(ge=1, le=1000)] = 200, offset: Annotated[int, Query(ge=0, le=10**9)] = 0
) -> _Pager:
    return _Pager(limit, offset)


def only_page(items: list[T]) -> Page[T]:
    return Page(items=items, next_offset=None)


Pager = Annotated[_Pager, Depends(_pager)]
SearchText = Annotated[str, Query(min_length=1, description="What to look for.")]
SearchLimit = Annotated[int, Query(ge=1, le=100)]
