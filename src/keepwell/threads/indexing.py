"""Indexes messages, and the sentences in which users speak of themselves.

Private threads, and sentences that the policy refuses, are never indexed.
"""

import threading
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import ExitStack
from typing import NamedTuple, Protocol
from weakref import WeakValueDictionary

from sqlalchemy import BindParameter, bindparam, delete, insert, select, update

from keepwell.language.speech import Span, is_personal, own_sentences, tells_of_change
from keepwell.language.text import sentence_spans
from keepwell.storage.database import Database
from keepwell.storage.edits import FORGOTTEN
from keepwell.storage.indexes import Indexes
from keepwell.storage.rows import MessageRow, Query, fetch
from keepwell.storage.schema import messages, sentences, threads
from keepwell.storage.searchable import TEXT_FOR_MODELS, embedded_part, visible_text
from keepwell.threads import transcript

_BATCH = 64
_A_FEW_TURNS = 16
# A turn waits for this many of its user's messages to be indexed. A longer backlog is left to upkeep.
_WORTH_WAITING_FOR = 2_000
# Past this many, a message is a document rather than talk.
_SENTENCES_A_MESSAGE = 40

OWN = (messages.c.user_id == bindparam("user")) & ~threads.c.private
_NEW = messages.c.version.is_(None)
_NEWLY_SAID = _NEW & (messages.c.role == "user") & (TEXT_FOR_MODELS != "")
_BACKLOG = (
    select(TEXT_FOR_MODELS)
    .select_from(messages.join(threads))
    .where(OWN, _NEWLY_SAID)
    .limit(_WORTH_WAITING_FOR + 1)
)
_NUMBERS: BindParameter[list[int]] = bindparam("numbers", expanding=True)
_before = messages.alias("before")
_QUESTIONS = (
    select(messages.c.number, _before.c.text)
    .join(
        _before,
        (_before.c.thread_key == messages.c.thread_key) & (_before.c.position == messages.c.position - 1),
    )
    .where(messages.c.number.in_(_NUMBERS))
)
_SET_INDEXED = update(messages).where(messages.c.number == bindparam("row"))
_AS_STORED = select(messages.c.number, TEXT_FOR_MODELS, messages.c.withheld).where(
    messages.c.number.in_(_NUMBERS)
)
_ANY_SENTENCE = select(sentences.c.number).where(sentences.c.message.in_(_NUMBERS)).limit(1)
_DROP_SENTENCES = delete(sentences).where(sentences.c.message.in_(_NUMBERS))
_ADD_SENTENCES = insert(sentences)


class _Read(NamedTuple):
    """What is indexed of a message."""

    row: MessageRow
    hidden: list[Span]
    text: str
    sentences: list[tuple[Span, str]]

    @property
    def texts(self) -> list[str]:
        return [self.text, *(text for _, text in self.sentences)]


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
        self._pending = {
            name: transcript.ROWS.where(OWN, which).limit(_BATCH)
            for name, which in (("new", _NEW), ("said", _NEWLY_SAID), ("due", self._due))
        }
        # So that a turn and upkeep do not embed the same batch.
        self._locks = WeakValueDictionary[str, threading.Semaphore]()
        self._locking = threading.Lock()

    def index_new(self, user_id: str, stopped: Callable[[], bool] = bool) -> None:
        """New and scrubbed messages."""
        self._index(user_id, "new", stopped)

    def index_all(self, user_id: str, stopped: Callable[[], bool] = bool) -> None:
        """Also those that were indexed under another policy, or by an earlier version."""
        # Mentions need only the user's own words, which are a small part of an imported history.
        self._index(user_id, "said", stopped)
        self._index(user_id, "due", stopped)

    def users_behind(self) -> list[str]:
        query = select(messages.c.user_id).join(threads).where(~threads.c.private, self._due).distinct()
        with self._db.read() as connection:
            return list(connection.scalars(query))

    def index_together(self, user_ids: Iterable[str]) -> list[str]:
        """Embeds these users' latest turns in one batch. Gives the users who have more than that waiting."""
        behind, batches = [], []
        with ExitStack() as locked:
            for user_id in user_ids:
                if (lock := self._lock_of(user_id)).acquire(blocking=False):
                    locked.callback(lock.release)
                    if len(rows := self._waiting(user_id, self._pending["new"])) <= _A_FEW_TURNS:
                        batches += [rows] if rows else []
                        continue
                behind.append(user_id)
            self._index_batches(batches)
        return behind

    def catch_up(self, user_id: str, in_view: Collection[str]) -> None:
        """What a turn waits for, so that something said a moment ago in another thread can be recalled."""
        with self._db.read() as connection:
            waiting = connection.scalars(_BACKLOG, {"user": user_id}).all()
        if len(waiting) <= _WORTH_WAITING_FOR and not set(in_view).issuperset(waiting):
            self._index(user_id, "said")

    def _lock_of(self, user_id: str) -> threading.Semaphore:
        with self._locking:
            return self._locks.setdefault(user_id, threading.Semaphore())

    def _waiting(self, user_id: str, pending: Query) -> list[MessageRow]:
        with self._db.read() as connection:
            return fetch(connection, MessageRow, pending, {"user": user_id})

    def _index(self, user_id: str, which: str, stopped: Callable[[], bool] = bool) -> None:
        while not stopped():
            with self._lock_of(user_id):
                if rows := self._waiting(user_id, self._pending[which]):
                    self._index_batches([rows])
            if len(rows) < _BATCH:
                return

    def _index_batches(self, batches: Sequence[Sequence[MessageRow]]) -> None:
        """Each batch is one user's."""
        if not batches:
            return
        answers = [row.number for rows in batches for row in rows if row.role == "user"]
        with self._db.read() as connection:
            questions = dict(connection.execute(_QUESTIONS, {"numbers": answers}).all())
        read = [[self._read(row, questions.get(row.number, "")) for row in rows] for rows in batches]
        texts = list(dict.fromkeys(text for batch in read for each in batch for text in each.texts))
        vectors = dict(zip(texts, self._indexes.embed(texts), strict=True))
        for batch in read:
            self._store(batch, vectors)

    def _read(self, row: MessageRow, question: str) -> _Read:
        hidden = self._hidden(row, question)
        shown = visible_text(row.text_for_models, hidden)
        return _Read(row, hidden, embedded_part(shown, row.role), _personal_sentences(row, hidden))

    def _store(self, batch: Sequence[_Read], vectors: dict[str, bytes | None]) -> None:
        user_id, numbers = batch[0].row.user_id, {"numbers": [each.row.number for each in batch]}
        with self._db.write() as connection:
            again = connection.scalar(_ANY_SENTENCE, numbers)
            version = self._indexes.bump(connection, "messages", user_id, removed=again is not None)
            # Nothing is written for a message that was scrubbed or deleted while it was being embedded.
            stored = {number: rest for number, *rest in connection.execute(_AS_STORED, numbers)}
            same = [
                it for it in batch if stored.get(it.row.number) == [it.row.text_for_models, it.row.withheld]
            ]
            if not same:
                # The user may have been erased, and the counter would be a trace of them.
                connection.rollback()
                return
            indexed = {"version": version, "policy": self.fingerprint}
            connection.execute(
                _SET_INDEXED,
                [
                    {"row": it.row.number, "hidden": it.hidden or None, "vector": vectors[it.text], **indexed}
                    for it in same
                ],
            )
            connection.execute(_DROP_SENTENCES, {"numbers": [each.row.number for each in same]})
            owned = {"user_id": user_id, "version": version}
            if added := [
                {"message": each.row.number, "start": start, "stop": stop, "vector": vectors[text], **owned}
                for each in same
                for (start, stop), text in each.sentences
            ]:
                connection.execute(_ADD_SENTENCES, added)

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
