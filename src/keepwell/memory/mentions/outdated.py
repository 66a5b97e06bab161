"""Ties a sentence to the memory that it states, so that it goes out of date when the memory does."""

from collections.abc import Iterable, Sequence

from sqlalchemy import Connection, or_, select, update

from keepwell.language.speech import Span, own_sentences
from keepwell.language.text import sentence_spans, terms
from keepwell.records import Memory
from keepwell.storage.rows import MemoryRow
from keepwell.storage.schema import messages, threads
from keepwell.storage.searchable import TEXT_FOR_MODELS

_RESTATES = 0.6
_MOST_TERMS = 20
_FILLER = frozenset(terms("user now currently"))


def share(fact: str, sentence: str) -> float:
    """How much of a fact's wording a sentence holds."""
    wanted = set(terms(fact)) - _FILLER
    return len(wanted.intersection(terms(sentence))) / (len(wanted) or 1)


def source_spans(fact: str, message: str) -> list[Span]:
    """The sentences of its source message that a fact came from. With no word in common, that is all."""
    shares = {(start, end): share(fact, message[start:end]) for start, end in own_sentences(message)}
    return [span for span, held in shares.items() if held >= min(max(shares.values()), _RESTATES)]


def restates(sentence: str, memory: Memory, others: Iterable[Memory] = ()) -> bool:
    """Unless it fits one of the `others` as well."""
    held = share(memory.text, sentence)
    return held >= _RESTATES and all(share(other.text, sentence) < held for other in others)


def brought_up_to_date(summary: str, ended: Sequence[Memory], current: Sequence[Memory]) -> str:
    """Takes out a sentence that only states an ended memory, and corrects one that says more."""
    for start, end in reversed(sentence_spans(summary)):
        sentence = summary[start:end]
        if stale := next((each for each in ended if restates(sentence, each, current)), None):
            says_more = len(set(terms(sentence)) - set(terms(stale.text)) - _FILLER) > 1
            corrected = f"{sentence} [No longer true: {stale.text}]" if says_more else ""
            summary = summary[:start] + corrected + summary[end:]
    return summary.strip()


def mark_sources(connection: Connection, expired: Iterable[MemoryRow]) -> None:
    """An expired memory is about to be removed, so the messages that state it must carry the news."""
    query = select(messages.c.number, TEXT_FOR_MODELS, messages.c.outdated).join(threads)
    for row in expired:
        theirs = query.where(messages.c.user_id == row.user_id)
        if row.source_thread:
            place = (threads.c.id == row.source_thread, messages.c.position == row.source_position)
            for number, text, earlier in connection.execute(theirs.where(*place)).all():
                _mark(connection, number, earlier, source_spans(row.text, text))
        if row.item or row.marker or not (wanted := set(terms(row.text)) - _FILLER):
            continue
        # Spares reading every message. A stem may end otherwise than its word.
        likely = or_(*(TEXT_FOR_MODELS.icontains(term[:4]) for term in sorted(wanted)[:_MOST_TERMS]))
        before = (messages.c.role == "user", messages.c.at < (row.replaced_at or row.expires_at), likely)
        for number, text, earlier in connection.execute(theirs.where(*before)).all():
            spans = [
                span for span in sentence_spans(text) if share(row.text, text[slice(*span)]) >= _RESTATES
            ]
            _mark(connection, number, earlier, spans)


def _mark(connection: Connection, number: int, earlier: list[list[int]] | None, spans: list[Span]) -> None:
    if spans:
        outdated = [*(earlier or []), *spans]
        connection.execute(update(messages).where(messages.c.number == number).values(outdated=outdated))
