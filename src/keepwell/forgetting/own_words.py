"""How the user put a fact that the model reworded: "I don't eat meat" for "Is vegetarian"."""

import re

from keepwell.errors import NotFound
from keepwell.forgetting.statements import FactMatcher
from keepwell.language.text import asks, sentences
from keepwell.storage.schema import AnyRow
from keepwell.threads import catalog, transcript
from keepwell.turn.parts import Parts

_NEXT_STATEMENT = re.compile(r"(?:[,;] (?:and |but )?| (?:and|but) )(?=I\b|my )")
_FIRST_PERSON = re.compile(r"\b(?:I|my|we|our)\b", re.IGNORECASE)
_RELATED_COSINE = 0.3


def own_words(parts: Parts, rows: list[AnyRow], matcher: FactMatcher) -> list[str]:
    """For each memory whose source message has none of its words, the statement there that it came from."""
    found = []
    for row in rows:
        said = _source_text(parts, row)
        if matcher.sentences(said):
            continue
        statements = [
            statement
            for sentence in sentences(said)
            for statement in _NEXT_STATEMENT.split(sentence)
            if _FIRST_PERSON.search(statement) and not asks(statement) and not matcher.is_kept(statement)
        ]
        found += _nearest(parts, row.text, statements)
    return found


def _source_text(parts: Parts, row: AnyRow) -> str:
    if row.source_thread is None or row.source_position is None:
        return ""
    with parts.db.read() as connection:
        try:
            thread = catalog.find(connection, row.user_id, row.source_thread)
        except NotFound:
            return ""
        lines = transcript.read(connection, thread.key, row.source_position, 1)
    # A deleted thread's id can be used again.
    return "".join(line.text for line in lines if line.role == "user" and line.at <= row.created_at)


def _nearest(parts: Parts, fact: str, statements: list[str]) -> list[str]:
    embedder = parts.indexes.embedder
    if embedder is None or not statements:
        return statements if len(statements) == 1 else []
    vectors = embedder.embed([fact, *statements])
    cosines = vectors[1:] @ vectors[0]
    return [statements[int(cosines.argmax())]] if cosines.max() >= _RELATED_COSINE else []
