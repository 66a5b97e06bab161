"""Deletes threads, and everything held on a user, as deeply as a fact is forgotten."""

import time
from collections import Counter
from collections.abc import Callable, Sequence

from sqlalchemy import Connection, delete

from keepwell.errors import Busy, InvalidInput
from keepwell.forgetting import jobs as memory
from keepwell.forgetting.forget import PATIENCE, POLL, purge, scrub_threads
from keepwell.forgetting.quotes import without_quotes_of
from keepwell.records import Receipt
from keepwell.storage import schema, usage
from keepwell.storage.schema import AnyRow
from keepwell.threads import catalog, leases
from keepwell.turn.parts import Parts

_PLACES = ("threads", "messages", "checkpoints", "actions")


def delete_threads(
    parts: Parts, user_id: str, threads: Sequence[AnyRow], patience: float = PATIENCE
) -> Receipt:
    """The caller purges afterwards."""
    _require_outside_turn(parts)
    scrub_threads(parts, user_id, without_quotes_of(row.id for row in threads), patience)

    def remove(connection: Connection) -> Counter[str]:
        removed = _remove_idle(parts, connection, user_id, threads)
        memory.mark(connection)
        return removed

    removed = _when_idle(parts, remove, patience)
    return Receipt(removed={place: removed[place] for place in _PLACES})


def erase_user(parts: Parts, user_id: str) -> Receipt:
    _require_outside_turn(parts)

    def remove(connection: Connection) -> Counter[str]:
        removed = _remove_idle(parts, connection, user_id, catalog.owned_by(connection, user_id))
        removed += memory.remove_all(parts.memories, connection, user_id)
        parts.indexes.drop(connection, user_id)
        for table in (schema.tokens, schema.rates):
            connection.execute(delete(table).where(table.c.user_id == user_id))
        # Or erasing oneself would be a way round the daily limit.
        before = usage.today() if parts.settings.daily_tokens else "9999"
        connection.execute(
            delete(schema.usage).where(schema.usage.c.user_id == user_id, schema.usage.c.day < before)
        )
        return removed

    removed = _when_idle(parts, remove, PATIENCE)
    purge(parts)
    return Receipt(removed={place: removed[place] for place in ("memories", "history", *_PLACES)})


def _require_outside_turn(parts: Parts) -> None:
    if parts.db.turn():
        raise InvalidInput(
            "Deleting waits for running turns, so a tool cannot do it. Call it after the reply."
        )


def _when_idle(parts: Parts, remove: Callable[[Connection], Counter[str]], patience: float) -> Counter[str]:
    deadline = time.monotonic() + patience
    while True:
        try:
            with parts.db.write() as connection:
                return remove(connection)
        except Busy:
            if time.monotonic() >= deadline:
                raise
            time.sleep(4 * POLL)


def _remove_idle(
    parts: Parts, connection: Connection, user_id: str, threads: Sequence[AnyRow]
) -> Counter[str]:
    keys = sorted(row.key for row in threads)
    if any((row := catalog.lock(connection, key)) and leases.is_busy(row) for key in keys):
        raise Busy("A thread is still in a turn, so nothing was deleted. Stop it, or try again when it ends.")
    parts.indexes.bump(connection, "messages", user_id, removed=True)
    return sum((Counter(catalog.remove(connection, key)) for key in keys), Counter())
