"""Users' ratings of replies. The exchange that a rating shares is read from the transcript."""

from collections.abc import Iterator

from sqlalchemy import ColumnElement, Connection, delete, func, select, update

from keepwell.errors import InvalidInput, NotFound
from keepwell.records import Feedback
from keepwell.storage import deletions
from keepwell.storage.database import Database
from keepwell.storage.edits import Edit, Scrub
from keepwell.storage.rows import paged
from keepwell.storage.schema import feedback, messages, new_id, now, threads
from keepwell.text import checked_count, checked_text
from keepwell.threads import transcript

COMMENT_LIMIT = 2_000
_OWN_FIELDS = ("id", "position", "rating", "comment", "at")
_RATINGS = select(
    threads.c.key,
    threads.c.user_id,
    threads.c.id.label("thread"),
    *(feedback.c[name] for name in _OWN_FIELDS),
).join_from(feedback, threads)


def give(
    db: Database, connection: Connection, key: str, position: int, rating: str, comment: str | None
) -> Feedback:
    """It replaces an earlier rating of the same reply."""
    if rating not in ("up", "down"):
        raise InvalidInput('The rating must be "up" or "down".')
    rated = transcript.read(connection, key, checked_count(position, "position"), 1)
    if not rated or rated[0].role != "assistant":
        raise NotFound(f"The thread has no reply at position {position}. Give the position of a reply.")
    comment = checked_text(comment, "comment", COMMENT_LIMIT) if comment and str(comment).strip() else None
    values = {"rating": rating, "comment": comment, "at": now()}
    connection.execute(
        db.insert(feedback)
        .values(id=new_id(), thread_key=key, position=position, **values)
        .on_conflict_do_update(index_elements=[feedback.c.thread_key, feedback.c.position], set_=values)
    )
    return listed(connection, *_on(key, position))[0]


def withdraw(connection: Connection, user_id: str, key: str, position: int) -> None:
    rated = _on(key, checked_count(position, "position"))
    if withdrawn := connection.scalar(delete(feedback).where(*rated).returning(feedback.c.id)):
        deletions.record(connection, user_id, "rating", rating=withdrawn)


def on_thread(connection: Connection, key: str) -> list[Feedback]:
    return listed(connection, feedback.c.thread_key == key)


def listed(
    connection: Connection, *where: ColumnElement[bool], limit: int | None = None, offset: int = 0
) -> list[Feedback]:
    """Newest first."""
    query = _RATINGS.where(*where).order_by(feedback.c.at.desc(), feedback.c.id)
    found = []
    for row in connection.execute(paged(query, limit, offset)).mappings().all():
        fields = dict(row)
        key, position = fields.pop("key"), row["position"]
        earlier = (messages.c.thread_key == key, messages.c.position < position, messages.c.role == "user")
        start = connection.scalar(
            select(func.coalesce(func.max(messages.c.position), position)).where(*earlier)
        )
        # The thread may have been deleted since the rating was read.
        if lines := transcript.read(connection, key, start, position - start + 1):
            asked = transcript.to_message(lines[0])
            found.append(
                Feedback(
                    **fields,
                    question=asked.text if asked.role == "user" else "",
                    reply=lines[-1].text,
                    tools=[call.name for call in asked.tool_calls],
                    sources=asked.sources,
                )
            )
    return found


def edits(connection: Connection, key: str, scrub: Scrub) -> Iterator[Edit]:
    comments = select(feedback.c.id, feedback.c.comment).where(feedback.c.thread_key == key)
    for id, comment in connection.execute(comments).all():
        if comment and (scrubbed := scrub(comment)) != comment:
            yield Edit(["feedback"], update(feedback).where(feedback.c.id == id).values(comment=scrubbed))


def _on(key: str, position: int) -> list[ColumnElement[bool]]:
    return [feedback.c.thread_key == key, feedback.c.position == position]
