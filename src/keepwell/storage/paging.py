"""One way to page a list."""

from typing import Any, TypeVar

from sqlalchemy import Select

from keepwell.text import checked_count

Query = TypeVar("Query", bound=Select[*tuple[Any, ...]])


def paged(query: Query, limit: int | None, offset: int) -> Query:
    query = query.offset(checked_count(offset, "offset"))
    return query if limit is None else query.limit(checked_count(limit, "limit"))
