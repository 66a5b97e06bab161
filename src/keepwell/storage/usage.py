"""Tokens by user, UTC day and model."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from sqlalchemy import Connection, bindparam, func, select, update

from keepwell.errors import OverBudget
from keepwell.records import Usage
from keepwell.storage.database import Database
from keepwell.storage.schema import now, usage

_COUNTS = tuple(Usage.__dataclass_fields__)
_SUMS = [func.sum(usage.c[name]) for name in _COUNTS]
_ADD = (
    update(usage)
    .where(usage.c.user_id == bindparam("whose"), usage.c.day == bindparam("when"))
    .where(usage.c.model == bindparam("which"))
    .values({name: usage.c[name] + bindparam(f"more_{name}") for name in _COUNTS})
)


def today() -> str:
    return now().date().isoformat()


def add(db: Database, connection: Connection, user_id: str, spent: Usage, model: str = "") -> None:
    day = today()
    values = {"whose": user_id, "when": day, "which": model}
    values |= {f"more_{name}": getattr(spent, name) for name in _COUNTS}
    while not connection.execute(_ADD, values).rowcount:
        start = {"user_id": user_id, "day": day, "model": model, **asdict(Usage())}
        connection.execute(db.insert(usage).on_conflict_do_nothing(), start)


def by_user(connection: Connection, user_id: str | None = None, since: str = "") -> dict[str, Usage]:
    return _totals(connection, "user_id", user_id, since)


def by_model(connection: Connection, user_id: str | None = None, since: str = "") -> dict[str, Usage]:
    return _totals(connection, "model", user_id, since)


def split_by_model(connection: Connection, by: str, since: str) -> dict[str, dict[str, Usage]]:
    """What each day or user spent on each model."""
    keys = (usage.c[by], usage.c.model)
    query = select(*keys, *_SUMS).where(usage.c.day >= since).group_by(*keys)
    found: dict[str, dict[str, Usage]] = {}
    for key, model, *sums in connection.execute(query):
        found.setdefault(key, {})[model] = _to_usage(sums)
    return found


def _to_usage(sums: Iterable[Any]) -> Usage:
    return Usage(**dict(zip(_COUNTS, map(int, sums), strict=True)))


def _totals(connection: Connection, by: str, user_id: str | None, since: str) -> dict[str, Usage]:
    query = select(usage.c[by], *_SUMS).where(usage.c.day >= since)
    if user_id is not None:
        query = query.where(usage.c.user_id == user_id)
    rows = connection.execute(query.group_by(usage.c[by]).order_by(usage.c[by]))
    return {name: _to_usage(sums) for name, *sums in rows}


def require_budget(connection: Connection, user_id: str, limit: int | None) -> None:
    if limit and by_user(connection, user_id, today()).get(user_id, Usage()).total_tokens >= limit:
        raise OverBudget(f"Today's limit of {limit:,} tokens is used up. Try again after midnight UTC.")
