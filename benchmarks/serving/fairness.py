"""A bystander's turns, while one user floods the server with deletes, forgets, exports or imports.

The model answers at once, so that no waiting hides a delay. Each flood is between two quiet spells.
"""

import asyncio
import json
import random
import statistics
import time
from itertools import count
from urllib.parse import quote

from benchmarks.common import hardware, print_table
from benchmarks.serving.model import Model, prose
from benchmarks.serving.rig import Answer, Person, database, keepwell, parser

_chance, _numbers = random.Random(0), count()


def conversations(threads: int, messages: int) -> bytes:
    """A file in the format of Claude's export."""
    at = "2025-03-01T10:00:00Z"
    export = [
        {
            "uuid": f"c{next(_numbers)}",
            "created_at": at,
            "chat_messages": [
                {"sender": sender, "text": "".join(prose(_chance, tokens)).strip(), "created_at": at}
                for sender, tokens in [("human", 40), ("assistant", 100)] * (messages // 2)
            ],
        }
        for _ in range(threads)
    ]
    return json.dumps(export).encode()


class Flooder:
    """Has 300 threads of six messages, and 300 memories."""

    def __init__(self, person: Person) -> None:
        self.ask = person.request

    async def prepare(self) -> None:
        await self.ask("POST", "/v1/me/import?name=conversations.json", conversations(300, 6))
        for number in range(300):
            await self.ask("POST", "/v1/memories", {"text": f"Keeps the locker with the label K{number}X"})
        self.threads, self.memories = await self._ids("threads"), await self._ids("memories")

    async def _ids(self, kind: str) -> list[str]:
        return [
            each["id"] for each in json.loads((await self.ask("GET", f"/v1/{kind}?limit=300")).body)["items"]
        ]

    async def exports(self) -> Answer:
        return await self.ask("GET", "/v1/me/export")

    async def forgets(self) -> Answer:
        return await self.ask("DELETE", f"/v1/memories/{self.memories.pop()}")

    async def deletes(self) -> Answer:
        return await self.ask("DELETE", f"/v1/threads/{quote(self.threads.pop(), safe='')}")

    async def imports(self) -> Answer:
        return await self.ask("POST", "/v1/me/import?name=conversations.json", conversations(10, 10))


async def turns(person: Person, seconds: float) -> list[float]:
    until, took = time.monotonic() + seconds, []
    while time.monotonic() < until:
        took.append(await person.must_say(f"t{person.sent}"))
        await asyncio.sleep(_chance.uniform(0.05, 0.25))
    return took


async def flooded(bystander: Person, request, connections: int, seconds: float) -> tuple[list[float], int]:
    """The bystander's times, and how many of the flood's requests were served meanwhile."""
    served, over = [], asyncio.Event()

    async def flood() -> None:
        while not over.is_set():
            answer = await request()
            assert answer.status == 200 and b'data: {"error"' not in answer.body, answer.body
            served.append(answer)

    floods = asyncio.gather(*(flood() for _ in range(connections)))
    took, meanwhile = await turns(bystander, seconds), len(served)
    over.set()
    await floods
    return took, meanwhile


async def measure(options, url: str) -> None:
    async with Model(tokens_a_second=0) as model, keepwell(model, 2, url) as server:
        bystander, flooder, rows = server.users[0], Flooder(server.users[1]), []
        await flooder.prepare()
        await turns(bystander, 2)
        await server.settle()
        before = await turns(bystander, options.seconds / 2)
        for name in options.floods:
            # A second import of one user's is refused.
            connections = 1 if name == "imports" else options.connections
            took, served = await flooded(bystander, getattr(flooder, name), connections, options.seconds)
            await server.settle()
            after = await turns(bystander, options.seconds / 2)
            cells = []
            for summary in (
                statistics.median,
                statistics.mean,
                lambda it: statistics.quantiles(it, n=20)[-1],
            ):
                quiet, loud = summary(before + after), summary(took)
                cells.append(f"{1000 * quiet:.0f} to {1000 * loud:.0f} ({loud / quiet:.1f})")
            rows.append((name, served, *cells))
            before = after
    print_table(("Flood", "Served", "Median, ms", "Mean", "p95"), rows)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--seconds", type=float, default=20, help="of each flood")
    arguments.add_argument("--connections", type=int, default=60)
    arguments.add_argument("--floods", nargs="+", default=["exports", "forgets", "deletes", "imports"])
    options = arguments.parse_args()
    print(hardware(), end="\n\n")
    with database(options.postgres) as url:
        asyncio.run(measure(options, url))


if __name__ == "__main__":
    main()
