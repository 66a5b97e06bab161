"""Finds a user's mentions for a request, and holds each to all that keeps a text from the model."""

from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from sqlalchemy import Connection, bindparam

from keepwell.errors import NotFound
from keepwell.language.speech import is_pleasantry
from keepwell.memory.cache import CachedMemories
from keepwell.memory.mentions.outdated import restates, source_spans
from keepwell.records import Memory, Mention
from keepwell.storage.database import Database
from keepwell.storage.edits import FORGOTTEN
from keepwell.storage.indexes import Indexes, Query
from keepwell.storage.rows import fetch, select_rows
from keepwell.storage.schema import messages, sentences, threads
from keepwell.storage.searchable import TEXT_FOR_MODELS
from keepwell.threads.indexing import MessageIndexer

if TYPE_CHECKING:
    from keepwell.memory.mentions.ranking import Calibration

GONE = "There is no such mention. Its message may have been deleted or forgotten."


class Sentence(NamedTuple):
    number: int
    start: int
    stop: int
    thread_key: str
    thread: str
    position: int
    at: datetime
    message: str
    outdated: list[list[int]] | None

    @property
    def text(self) -> str:
        return self.message[self.start : self.stop]

    @property
    def mention(self) -> Mention:
        return Mention(text=self.text, thread=self.thread, position=self.position, at=self.at)

    def has_expired(self) -> bool:
        # Forgetting moves the text under the spans, and then they could mean any sentence.
        moved = FORGOTTEN in self.message
        return any(moved or (a < self.stop and self.start < b) for a, b in self.outdated or ())

    def is_source_of(self, memory: Memory) -> bool:
        same_message = (memory.source.thread, memory.source.position) == (self.thread, self.position)
        return same_message and (self.start, self.stop) in source_spans(memory.text, self.message)


_OF_THE_MESSAGE = {name: messages.c[name] for name in ("thread_key", "position", "at", "outdated")}
_SHOWN = (
    select_rows(Sentence, sentences, thread=threads.c.id, message=TEXT_FOR_MODELS, **_OF_THE_MESSAGE)
    .select_from(sentences.join(messages).join(threads))
    .where(
        sentences.c.user_id == bindparam("user"),
        messages.c.version.is_not(None),
        messages.c.policy == bindparam("policy"),
    )
)
_NUMBERED = _SHOWN.where(sentences.c.number.in_(bindparam("numbers", expanding=True)))


class MentionSearch:
    def __init__(self, db: Database, indexes: Indexes, indexer: MessageIndexer) -> None:
        self._db = db
        self._indexes = indexes
        self._indexer = indexer

    def find(
        self, held: CachedMemories, query: Query, in_view: Sequence[str], recalled: Sequence[Memory]
    ) -> list[list[Sentence]]:
        """Best first, each with its retractions. What the model has anyway, it is not given twice."""
        if is_pleasantry(query.text):
            return []
        self._indexer.catch_up(held.user_id, in_view)
        matches = self._indexes.match("sentences", held.user_id, query)
        if matches is None:
            return []
        from keepwell.memory.mentions import ranking

        chains = list(ranking.choose(matches, self._calibration, query.text))
        usable = {
            each.number: each
            for each in self.numbered(held.user_id, [number for chain in chains for number in chain])
            if not any(each.text in text for text in in_view)
            and not any(map(each.is_source_of, recalled))
            and not _is_outdated(each, held.ended(), recalled)
        }
        return [[usable[each] for each in chain if each in usable] for chain in chains if chain[0] in usable]

    def numbered(self, user_id: str, numbers: list[int]) -> list[Sentence]:
        """Those of them that may still be shown."""
        if not numbers:
            return []
        values = {"numbers": numbers, "user": user_id, "policy": self._indexer.fingerprint}
        with self._db.read() as connection:
            return [each for each in fetch(connection, Sentence, _NUMBERED, values) if not each.has_expired()]

    def stored(self, connection: Connection, user_id: str, mention: Mention) -> Mention:
        """The mention as the transcript has it, so that no caller can put words in the user's mouth."""
        query = _SHOWN.where(threads.c.id == mention.thread, messages.c.position == mention.position)
        values = {"user": user_id, "policy": self._indexer.fingerprint}
        for each in fetch(connection, Sentence, query, values):
            if each.text == mention.text and not each.has_expired():
                return each.mention
        raise NotFound(GONE)

    @cached_property
    def _calibration(self) -> "Calibration | None":
        from keepwell.memory.mentions.ranking import Calibration

        return Calibration.of(self._indexes.embedder) if self._indexes.embedder else None


def _is_outdated(sentence: Sentence, ended: Sequence[Memory], current: Sequence[Memory]) -> bool:
    return any(
        sentence.is_source_of(memory)
        or (
            memory.held_until and sentence.at < memory.held_until and restates(sentence.text, memory, current)
        )
        for memory in ended
    )
