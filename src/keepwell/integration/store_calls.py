"""`BaseStore`'s calls, less its ban on dots in a namespace: user ids are often email addresses."""

import asyncio
from collections.abc import Iterable, Mapping
from typing import Any, cast

from langgraph.store.base import (
    BaseStore,
    GetOp,
    Item,
    ListNamespacesOp,
    MatchCondition,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
)

Namespace = tuple[str, ...]


class AnyLabelStore(BaseStore):
    """A subclass supplies `batch`. The async calls run the same code in a thread."""

    def get(self, namespace: Namespace, key: str, *, refresh_ttl: bool | None = None) -> Item | None:
        return cast(Item | None, self.batch([GetOp(namespace, str(key))])[0])

    def search(
        self,
        namespace_prefix: Namespace,
        /,
        *,
        query: str | None = None,
        filter: dict[str, Any] | None = None,
        limit: int = 10,
        offset: int = 0,
        refresh_ttl: bool | None = None,
    ) -> list[SearchItem]:
        return cast(
            list[SearchItem], self.batch([SearchOp(namespace_prefix, filter, limit, offset, query)])[0]
        )

    def put(
        self, namespace: Namespace, key: str, value: Mapping[str, Any], index: Any = None, *, ttl: Any = None
    ) -> None:
        self.batch([PutOp(namespace, str(key), value, index, ttl or None)])

    def delete(self, namespace: Namespace, key: str) -> None:
        self.batch([PutOp(namespace, str(key), None)])

    def list_namespaces(
        self,
        *,
        prefix: Namespace | None = None,
        suffix: Namespace | None = None,
        max_depth: int | None = None,
        limit: int = 100,
        offset: int = 0,
    ) -> list[Namespace]:
        rules = (MatchCondition("prefix", prefix or ()), MatchCondition("suffix", suffix or ()))
        return cast(list[Namespace], self.batch([ListNamespacesOp(rules, max_depth, limit, offset)])[0])

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await asyncio.to_thread(self.batch, ops)

    async def aget(self, *args: Any, **options: Any) -> Item | None:
        return await asyncio.to_thread(self.get, *args, **options)

    async def asearch(self, *args: Any, **options: Any) -> list[SearchItem]:
        return await asyncio.to_thread(self.search, *args, **options)

    async def aput(self, *args: Any, **options: Any) -> None:
        await asyncio.to_thread(self.put, *args, **options)

    async def adelete(self, *args: Any, **options: Any) -> None:
        await asyncio.to_thread(self.delete, *args, **options)

    async def alist_namespaces(self, **options: Any) -> list[Namespace]:
        return await asyncio.to_thread(self.list_namespaces, **options)
