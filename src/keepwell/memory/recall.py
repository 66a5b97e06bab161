"""Chooses what the model is told about the user: memories and mentions, each within its budget."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from functools import cached_property, partial
from itertools import zip_longest
from typing import Any

from keepwell.context import Seen
from keepwell.errors import NotFound
from keepwell.memory.cache import CachedMemories
from keepwell.memory.drafts import Draft
from keepwell.memory.lines import memory_block, memory_line, mention_block, mention_line, short_id
from keepwell.memory.mentions.outdated import brought_up_to_date, restates
from keepwell.memory.mentions.search import GONE, MentionSearch, Sentence
from keepwell.memory.repository import Memories
from keepwell.memory.search import MemorySearch
from keepwell.records import Memory, Mention, Source
from keepwell.settings import MemorySettings
from keepwell.storage.indexes import Query

_FRAME = len(memory_block([], UTC) + "\n\n")
_MENTIONS_FRAME = len(mention_block([], UTC) + "\n\n")
# A message this short, such as "And for dinner?", often leans on the one before it.
_SHORT_MESSAGE = 60
_TYPICAL_LINE = 60


@dataclass(frozen=True)
class Recollection:
    """What a model is told about the user. `str()` of it is the text for a prompt, and empty for nothing."""

    pinned: list[Memory]
    # The best match first.
    ranked: list[Memory]
    warning: str | None = None
    _sentences: list[Sentence] = field(default_factory=list, repr=False)
    _zone: tzinfo = field(default=UTC, repr=False)
    # Of all the memories, pinned or not.
    _best: Memory | None = field(default=None, repr=False, compare=False)

    @property
    def memories(self) -> list[Memory]:
        return self.pinned + self.ranked

    @property
    def mentions(self) -> list[Mention]:
        """Oldest first, so a retraction follows what it takes back."""
        return [each.mention for each in _oldest_first(self._sentences)]

    @cached_property
    def _blocks(self) -> tuple[str, str]:
        """The pinned memories, and the rest. Each of a turn's model calls gets the same."""
        return blocks(self, self.pinned), blocks(self, self.ranked, self.mentions)

    def __bool__(self) -> bool:
        return bool(self.memories or self._sentences)

    def __str__(self) -> str:
        return blocks(self, self.memories, self.mentions)


def _oldest_first(sentences: list[Sentence]) -> list[Sentence]:
    return sorted(sentences, key=lambda each: (each.at, each.number))


def blocks(found: Recollection, memories: list[Memory], mentions: Sequence[Mention] = ()) -> str:
    parts = [memory_block(memories, found._zone)] if memories else []
    return "\n\n".join([*parts, mention_block(mentions, found._zone)] if mentions else parts)


def pinned_and_rest(found: Recollection) -> tuple[str, str]:
    return found._blocks


def best_match(found: Recollection) -> str | None:
    """By the id that its line shows."""
    return short_id(found._best) if found._best else None


def note_seen(found: Recollection, seen: Seen) -> None:
    seen.memories.update(each.id for each in found.memories)
    seen.messages.update((each.thread_key, each.position) for each in found._sentences)


def recalled_ids(found: Recollection | None, earlier: Mapping[str, Any]) -> dict[str, Any]:
    """For a turn's details, and `Recall.again`. A scrubbed sentence's id leads nowhere."""
    if found is None:
        return {name: earlier.get(name, []) for name in ("recalled", "mentions")}
    return {
        "recalled": [each.id for each in found.memories],
        "mentions": [each.number for each in found._sentences],
    }


@dataclass(frozen=True)
class Recall:
    memories: Memories
    search: MemorySearch
    # None where mentions are off.
    mentions: MentionSearch | None
    settings: MemorySettings

    def __call__(
        self, user_id: str, message: str, earlier: Sequence[str] = (), zone: tzinfo = UTC
    ) -> Recollection:
        """`earlier` is what else the user said that the model can see, oldest first."""
        held, budget = self.search.cache.of(user_id), self.settings.budget
        pinned, warning, queries = held.pinned(), None, [Query(message)]
        used = _FRAME + sum(len(memory_line(memory, zone)) for memory in pinned) if pinned else 0
        if used > budget:
            warning = (
                f"Pinned memories take {used:,} characters, over the recall budget of {budget:,}. "
                "All of them reached the model, and no others did. Unpin some, or raise memory.budget."
            )
        if earlier and len(message) <= _SHORT_MESSAGE:
            queries.append(Query(f"{earlier[-1][-500:]}\n{message}"))
        matched = self._fill(held, queries, budget - used - _FRAME, len(pinned), zone)
        ranked = [each for each in matched if not each.pinned]
        chains = (
            self.mentions.find(held, queries[0], [*earlier, message], pinned + ranked)
            if self.mentions
            else []
        )
        return Recollection(pinned, ranked, warning, self._fitting(chains, zone), zone, *matched[:1])

    def again(self, user_id: str, details: Mapping[str, Any], zone: tzinfo = UTC) -> Recollection:
        """What an earlier run of a turn was given, less what has gone since."""
        found = self.memories.with_ids(user_id, details.get("recalled", []))
        pinned, ranked = ([each for each in found if each.pinned is wanted] for wanted in (True, False))
        said = self.mentions.numbered(user_id, details.get("mentions", [])) if self.mentions else []
        return Recollection(pinned, ranked, None, said, zone)

    def mentioned(self, user_id: str, turns: Sequence[Mapping[str, Any]]) -> dict[int, Mention]:
        """What these turns were given and may still be shown, by the numbers in their details."""
        numbers = list({number for details in turns for number in details.get("mentions", [])})
        said = self.mentions.numbered(user_id, numbers) if self.mentions else []
        return {each.number: each.mention for each in _oldest_first(said)}

    def save_mention(self, user_id: str, mention: Mention) -> Memory:
        if self.mentions is None:
            raise NotFound(GONE)
        stored = partial(self.mentions.stored, user_id=user_id, mention=mention)
        with self.memories.db.read() as connection:
            said = stored(connection)
        draft = Draft(text=said.text, source=Source("thread", said.thread, said.position), said_at=said.at)
        # Checked again under the lock, since a forget may have come between.
        return self.memories.save(user_id, draft, precondition=stored)

    def checked_summary(self, user_id: str, summary: str) -> str:
        """A thread's summary, less what memory has superseded since it was written."""
        stale = [each for each in self.search.cache.of(user_id).ended() if restates(summary, each)]
        current = [near for each in stale for near in self.search.similar(user_id, each.text, 3)]
        return brought_up_to_date(summary, stale, current)

    def _fill(
        self, held: CachedMemories, queries: list[Query], room: int, skipped: int, zone: tzinfo
    ) -> list[Memory]:
        limit = skipped + room // _TYPICAL_LINE + 1
        while room > 0:
            rankings = [self.search.among(held, query, limit) for query in queries]
            merged = {each.id: each for rank in zip_longest(*rankings) for each in rank if each}
            chosen, left, full = [], room, False
            # Pinned ones have their room already, and a job's markers are read by key.
            for memory in (each for each in merged.values() if not each.marker):
                if (size := 0 if memory.pinned else len(memory_line(memory, zone))) <= left:
                    chosen.append(memory)
                    left -= size
                else:
                    full = True
            if len(rankings[0]) < limit or (full and left < room // 4):
                return chosen
            limit *= 4
        return []

    def _fitting(self, chains: list[list[Sentence]], zone: tzinfo) -> list[Sentence]:
        """A sentence goes in with its retractions, or not at all."""
        chosen: dict[str, Sentence] = {}
        left = self.settings.mentions_budget - _MENTIONS_FRAME
        for chain in chains:
            size = sum(len(mention_line(each.mention, zone)) for each in chain if each.text not in chosen)
            if size <= left:
                left -= size
                # Of a sentence that was said twice, the later time is the one that counts.
                for each in chain:
                    chosen[each.text] = max(each, chosen.get(each.text, each), key=lambda said: said.at)
        return list(chosen.values())
