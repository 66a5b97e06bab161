"""How much of each request Anthropic could read from its prompt cache, by its documented rules.

python -m benchmarks.cache
"""

import random
import tempfile
from dataclasses import dataclass

from keepwell import Assistant
from keepwell.settings import DEFAULT_EMBEDDER
from tests.support.providers import Provider

TURNS, MESSAGE, REPLY = 20, 200, 800
# Of a token that is written to the cache or read from it, against one that is not cached.
WRITE_PRICE, READ_PRICE = 1.25, 0.1
MEMORIES = [
    "Prefers a window seat on long flights",
    "Works as a nurse on the night shift",
    "Has a daughter who is learning the cello",
    "Cycles to work unless it is raining",
    "Is saving for a kitchen with a gas stove",
    "Supports a small football club in the north",
    "Reads crime novels on the train",
    "Drinks green tea in the afternoon",
    "Grows tomatoes and beans on a balcony",
    "Is learning Portuguese for a spring holiday",
]


@dataclass(frozen=True)
class Turn:
    recalled: int
    mentioned: int
    share: float
    tokens: int
    cost: float


def measure(
    memories: int = len(MEMORIES), mentions: bool = False, embedder: str = DEFAULT_EMBEDDER
) -> list[Turn]:
    words, chance = " ".join(MEMORIES).lower().split(), random.Random(0)

    def text(length: int) -> str:
        # From the memories' own words, so that their order in recall changes at each turn.
        return " ".join(chance.choices(words, k=length))[: length - 1] + "."

    with (
        tempfile.TemporaryDirectory() as home,
        Provider("anthropic", lambda _: text(REPLY), metered=True) as server,
        Assistant(home=home, embedder=embedder, **server.settings()) as assistant,
    ):
        user, turns = assistant.user("sam"), []
        for memory in MEMORIES[:memories]:
            user.memory.save(memory)
        if mentions:
            user.threads.load(
                [{"role": "user", "content": f"I like {text(70)}"} for _ in range(40)], "earlier"
            )
            user.threads.search("index it now")
        for _ in range(TURNS):
            reply = user.send(text(MESSAGE), thread="t")
            total, read = reply.usage.input_tokens, reply.usage.cached_tokens
            # The last breakpoint is at the request's end, so all that is not read is written.
            turns.append(
                Turn(
                    len(reply.recalled),
                    len(reply.mentions),
                    read / total,
                    total,
                    READ_PRICE * read + WRITE_PRICE * (total - read),
                )
            )
        return turns


def main() -> None:
    print("| Memories | Mentions | Turn 10 | Turn 20 | Lowest from turn 10 | Cost, 1 to 10 | Cost, 1 to 20 |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    for memories, mentions in ((0, False), (1, False), (10, False), (10, True)):
        turns = measure(memories, mentions)
        shares = [turns[9].share, turns[-1].share, min(each.share for each in turns[9:])]
        costs = [
            sum(each.cost for each in some) / sum(each.tokens for each in some)
            for some in (turns[:10], turns)
        ]
        cells = [
            str(min(each.recalled for each in turns)),
            str(max(each.mentioned for each in turns)),
            *(f"{each:.1%}" for each in shares),
            *(f"{each:.2f}" for each in costs),
        ]
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
