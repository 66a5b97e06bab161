"""Indexes messages, and the sentences in which users speak of themselves.

Private threads, and sentences that the policy refuses, are never indexed.
"""

import threading
from collections.abc import Callable, Sequence
from typing import Protocol

from sqlalchemy import ColumnElement, bindparam, delete, func, insert, select, update

from keepwell.language.speech import Span, is_personal, own_sentences, tells_of_change
from keepwell.language.text import sentence_spans
from keepwell.storage.database import Database
from keepwell.storage.edits import FORGOTTEN
from keepwell.storage.indexes import Indexes
from keepwell.storage.rows import MessageRow, fetch
from keepwell.storage.schema import messages, sentences, threads
from keepwell.storage.searchable import TEXT_FOR_MODELS, visible_text
from keepwell.threads import transcript

_BATCH = 256
# A turn waits for this many of its user's messages to be indexed. A longer backlog is left to upkeep.
_WORTH_WAITING_FOR = 2_000
# Past this many, a message is a document rather than talk.
_SENTENCES_A_MESSAGE = 40
_LOCKS = 64

OWN = (messages.c.user_id == bindparam("user")) & ~threads.c.private
_NEW = messages.c.version.is_(None)
_NEWLY_SAID = _NEW & (messages.c.role == "user") & (TEXT_FOR_MODELS != "")
_BACKLOG = select(func.count()).select_from(messages.join(threads)).where(OWN, _NEWLY_SAID)
_before = messages.alias("before")
_QUESTIONS = (
    select(messages.c.number, _before.c.text)
    .join(
        _before,
        (_before.c.thread_key == messages.c.thread_key) & (_before.c.position == messages.c.position - 1),
    )
    .where(messages.c.number.in_(bindparam("numbers", expanding=True)))
)
_SET_INDEXED = update(messages).where(messages.c.number == bindparam("row"))


class Policy(Protocol):
    """What indexing needs of the memory policy."""

    @property
    def fingerprint(self) -> str: ...

    def refused_spans(self, text: str, question: str = "") -> list[Span]: ...


class MessageIndexer:
    """Any number of threads and processes may index at once."""

    def __init__(self, db: Database, indexes: Indexes, policy: Policy) -> None:
        self._db = db
        self._indexes = indexes
        self._policy = policy
        self.fingerprint = policy.fingerprint
        self._due = _NEW | (messages.c.policy != self.fingerprint)
        # So that a turn and upkeep do not embed the same batch. Users share them by hash.
        self._locks = [threading.Lock() for _ in range(_LOCKS)]

    def index_new(self, user_id: str, stopped: Callable[[], bool] = bool) -> None:
        """New and scrubbed messages."""
        self._index(user_id, _NEW, stopped)

    def index_all(self, user_id: str, stopped: Callable[[], bool] = bool) -> None:
        """Also those that were indexed under another policy, or by an earlier version."""
        # Mentions need only the user's own words, which are a small part of an imported history.
        self._index(user_id, _NEWLY_SAID, stopped)
        self._index(user_id, self._due, stopped)

    def users_behind(self) -> list[str]:
        query = select(messages.c.user_id).join(threads).where(~threads.c.private, self._due).distinct()
        with self._db.read() as connection:
            return list(connection.scalars(query))

    def catch_up(self, user_id: str) -> None:
        """What a turn waits for, so that something said a moment ago can be recalled."""
        with self._db.read() as connection:
            waiting = connection.execute(_BACKLOG, {"user": user_id}).scalar_one()
        if 0 < waiting <= _WORTH_WAITING_FOR:
            self._index(user_id, _NEWLY_SAID)

    def _index(self, user_id: str, which: ColumnElement[bool], stopped: Callable[[], bool] = bool) -> None:
        pending = transcript.ROWS.where(OWN, which).limit(_BATCH)
        while not stopped():
            with self._locks[hash(user_id) % _LOCKS]:
                with self._db.read() as connection:
                    rows = fetch(connection, MessageRow, pending, {"user": user_id})
                if rows:
                    self._index_batch(user_id, rows)
            if len(rows) < _BATCH:
                return

    def _index_batch(self, user_id: str, rows: Sequence[MessageRow]) -> None:
        with self._db.read() as connection:
            answers = {"numbers": [row.number for row in rows if row.role == "user"]}
            questions = dict(connection.execute(_QUESTIONS, answers).tuples().all())
        hidden = {row.number: self._hidden(row, questions.get(row.number, "")) for row in rows}
        shown = {row.number: visible_text(row.text_for_models, hidden[row.number]) for row in rows}
        said = [(row.number, *each) for row in rows for each in _personal_sentences(row, hidden[row.number])]
        texts = list(dict.fromkeys([*shown.values(), *(text for *_, text in said)]))
        vectors = dict(zip(texts, self._indexes.embed(texts), strict=True))
        with self._db.write() as connection:
            again = connection.scalar(
                select(sentences.c.number).where(sentences.c.message.in_(hidden)).limit(1)
            )
            version = self._indexes.bump(connection, "messages", user_id, removed=again is not None)
            # Nothing is written for a message that was scrubbed or deleted while it was being embedded.
            stored = select(messages.c.number, TEXT_FOR_MODELS, messages.c.withheld).where(
                messages.c.number.in_(hidden)
            )
            as_stored = {number: rest for number, *rest in connection.execute(stored)}
            same = {
                row.number for row in rows if as_stored.get(row.number) == [row.text_for_models, row.withheld]
            }
            if not same:
                # The user may have been erased, and the counter would be a trace of them.
                connection.rollback()
                return
            connection.execute(
                _SET_INDEXED.values(version=version, policy=self.fingerprint),
                [
                    {"row": number, "hidden": hidden[number] or None, "vector": vectors[shown[number]]}
                    for number in same
                ],
            )
            connection.execute(delete(sentences).where(sentences.c.message.in_(same)))
            if added := [
                {"message": number, "start": start, "stop": stop, "vector": vectors[text]}
                for number, (start, stop), text in said
                if number in same
            ]:
                connection.execute(insert(sentences).values(user_id=user_id, version=version), added)

    def _hidden(self, row: MessageRow, question: str) -> list[Span]:
        text = row.text_for_models
        hidden = set(self._policy.refused_spans(text, question))
        if row.withheld:
            left = visible_text(row.text, row.withheld)
            hidden.update(span for span in sentence_spans(text) if text[slice(*span)] not in left)
        return sorted(hidden)


def _personal_sentences(row: MessageRow, hidden: list[Span]) -> list[tuple[Span, str]]:
    """Only places are stored, so that there is no second copy of a message to scrub."""
    if row.role != "user":
        return []
    whole = row.text_for_models
    own = {span: whole[slice(*span)] for span in own_sentences(whole) if span not in hidden}
    return [
        (span, text)
        for span, text in own.items()
        if FORGOTTEN not in text and (is_personal(text) or tells_of_change(text))
    ][:_SENTENCES_A_MESSAGE]
