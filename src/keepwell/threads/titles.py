"""Titles that users give their threads, and finding a thread by its title or its words."""

from collections.abc import Iterator

from sqlalchemy import Connection, func, select, update

from keepwell.language.text import fold
from keepwell.records import Thread
from keepwell.storage.edits import Edit, Scrub
from keepwell.storage.schema import messages, threads
from keepwell.text import checked_text
from keepwell.threads import catalog

_LONGEST = 200
_FOUND = 50
_BEFORE, _EXCERPT = 20, 80


def rename(connection: Connection, key: str, title: str) -> None:
    title = " ".join(checked_text(title, "title", _LONGEST).split()) if str(title).strip() else ""
    connection.execute(update(threads).where(threads.c.key == key).values(title=title or None))


def matching(connection: Connection, user_id: str, query: str) -> list[tuple[Thread, str | None]]:
    """Threads whose title has every word, or one of whose messages does, with an excerpt of that message."""
    wanted = query.split()
    if not wanted:
        return []
    # SQLite knows the capitals of ASCII letters only.
    has_words = [
        messages.c.text.icontains(word, autoescape=True)
        | messages.c.text.contains(word.capitalize(), autoescape=True)
        for word in wanted
    ]
    first_of_each = (
        select(func.min(messages.c.number))
        .where(messages.c.user_id == user_id, *has_words)
        .group_by(messages.c.thread_key)
    )
    found = (
        select(threads.c.id, messages.c.text)
        .join_from(messages, threads)
        .where(messages.c.number.in_(first_of_each), ~threads.c.private)
        .order_by(threads.c.updated_at.desc())
        .limit(_FOUND)
    )
    excerpts = {id: _excerpt(text, wanted[0]) for id, text in connection.execute(found)}
    matches: list[tuple[Thread, str | None]] = []
    for thread in catalog.listed(connection, user_id):
        if all(fold(word) in fold(thread.title) for word in wanted):
            matches.append((thread, None))
        elif thread.id in excerpts:
            matches.append((thread, excerpts[thread.id]))
    return matches[:_FOUND]


def _excerpt(text: str, word: str) -> str:
    text = " ".join(text.split())
    start = text.rfind(" ", 0, max(0, text.lower().find(word.lower()) - _BEFORE)) + 1
    return "…" * (start > 0) + text[start : start + _EXCERPT] + "…" * (len(text) > start + _EXCERPT)


def edits(connection: Connection, key: str, scrub: Scrub) -> Iterator[Edit]:
    title = connection.scalar(select(threads.c.title).where(threads.c.key == key))
    if title and scrub(title) != title:
        yield Edit(["titles"], update(threads).where(threads.c.key == key).values(title=None))
