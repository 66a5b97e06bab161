"""Keeps the safety constraints that a user states in a live turn, whether or not the model saved them."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from keepwell.errors import Refused
from keepwell.language.people import whom_about
from keepwell.language.text import terms, words
from keepwell.language.vocabulary import language_of
from keepwell.memory.drafts import Draft
from keepwell.memory.repository import Memories
from keepwell.memory.rows import is_current, to_memory
from keepwell.memory.safety.answers import answered
from keepwell.memory.safety.detection import statements
from keepwell.memory.safety.wording import subjects
from keepwell.records import Memory, Source
from keepwell.search.embedding import Embedder
from keepwell.storage.schema import memories

# A word that occurs less often than this in a million may name an allergen or a medicine.
_RARE = 15
# Words that any constraint may have, so that sharing one does not make two the same.
_GENERAL = frozenset(
    terms(
        "allergy allergic allergies intolerant intolerance severe severely deathly mildly reaction react "
        "take need use eat food diet dietary strict strictly make give get avoid cannot daily user btw "
        "fyi medication medicine restriction anaphylaxis anaphylactic hives rash swell itch itchy "
        "throat"
    )
)


@dataclass(frozen=True)
class SafetyPins:
    memories: Memories
    embedder: Embedder | None

    def keep(self, user_id: str, message: str, source: Source, last_reply: Callable[[], str]) -> list[Memory]:
        """Gives what it saved or pinned. What the policy refuses is passed over."""
        kept = []
        for statement in statements(message, self.embedder) or answered(message, last_reply):
            same_message = (memories.c.source_thread == source.thread) & (
                memories.c.source_position == source.position
            )
            known = map(
                to_memory, self.memories.rows(user_id, is_current(), memories.c.pinned | same_message)
            )
            holders = _holders(statement, list(known), source)
            with suppress(Refused):
                if not holders:
                    kept.append(
                        self.memories.save(user_id, Draft(text=statement, pinned=True, source=source))
                    )
                for each in (each for each in holders if not each.pinned):
                    draft = Draft(text=each.text, key=each.key, pinned=True, source=source)
                    kept.append(self.memories.save(user_id, draft))
        return kept


def _holders(statement: str, known: list[Memory], source: Source) -> list[Memory]:
    """The memories that between them say all that the statement does. In doubt there are none."""
    language = language_of(statement)
    # The model may have saved it in English, and then no word can be compared.
    if language.code != "en" and (saved := [each for each in known if each.source == source and each.pinned]):
        return saved
    wanted = set(terms(statement)) - _GENERAL
    whom = whom_about(statement)
    related = [each for each in known if each.about == whom and wanted.intersection(terms(each.text))]
    held = {term for each in related for term in terms(each.text)}
    rare = [word for word in words(statement) if word.isalpha() and language.per_million(word) < _RARE]
    named = set(terms(" ".join([*subjects(statement), *rare]))) - _GENERAL
    # With nothing named, only a memory of this very message, or one with most of its words, is the same.
    same_thing = (
        named or any(each.source == source for each in related) or len(wanted & held) * 2 > len(wanted)
    )
    return related if same_thing and named <= held else []
