"""Ties a sentence to the memory that it states, so that it goes out of date when the memory does."""

from collections.abc import Iterable, Sequence

from sqlalchemy import Connection, select, update

from keepwell.language.speech import Span, own_sentences
from keepwell.language.text import sentence_spans, terms
from keepwell.records import Memory
from keepwell.storage.rows import MemoryRow
from keepwell.storage.schema import messages, threads
from keepwell.storage.searchable import TEXT_FOR_MODELS

_RESTATES = 0.6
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
    """An expired memory is about to be removed, so its source message must carry the news."""
    query = select(messages.c.number, TEXT_FOR_MODELS, messages.c.outdated).join(threads)
    for row in expired:
        place = (threads.c.id == row.source_thread, messages.c.position == row.source_position)
        if row.source_thread and (
            found := connection.execute(query.where(threads.c.user_id == row.user_id, *place)).first()
        ):
            number, text, earlier = found
            spans = [*(earlier or []), *source_spans(row.text, text)]
            connection.execute(update(messages).where(messages.c.number == number).values(outdated=spans))
