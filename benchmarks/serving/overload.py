"""Finds how many turns a second a server can take, then offers it twice as many.

Recall has more to search as the users' histories grow, so the capacity is measured before and after.
"""

import asyncio
import time
from collections import Counter
from itertools import count

from benchmarks.common import hardware, print_table
from benchmarks.serving.model import Model
from benchmarks.serving.rig import Answer, Person, Server, database, keepwell, parser
from benchmarks.serving.waiting import probe

USERS = 200
_CLIENTS = 60


class Traffic:
    """Each turn begins a thread, so that no window grows."""

    def __init__(self, server: Server) -> None:
        self.server, self.numbers = server, count()
        self.answers: list[Answer] = []

    async def turn(self) -> None:
        number = next(self.numbers)
        person: Person = self.server.users[number % USERS]
        self.answers.append(await person.say(f"t{number}"))

    async def served_a_second(self, seconds: float) -> float:
        start = len(self.answers)
        await asyncio.sleep(seconds)
        return sum(each.status == 200 for each in self.answers[start:]) / seconds

    async def capacity(self, seconds: float) -> float:
        """With enough clients to keep it busy, each of which waits for its reply."""
        until = time.monotonic() + 10 + seconds

        async def client() -> None:
            while time.monotonic() < until:
                await self.turn()

        clients = asyncio.gather(*(client() for _ in range(_CLIENTS)))
        await asyncio.sleep(10)
        rate = await self.served_a_second(seconds)
        await clients
        return rate

    async def offer(self, rate: float, stop: asyncio.Event) -> None:
        """Whether or not earlier turns were answered."""
        began = time.monotonic()
        async with asyncio.TaskGroup() as turns:
            for number in count():
                await asyncio.sleep(began + number / rate - time.monotonic())
                if stop.is_set():
                    return
                turns.create_task(self.turn())


async def measure(options, url: str) -> None:
    async with (
        Model(tokens_a_second=0, delay=0.5) as model,
        keepwell(model, USERS, url, options.workers, max_turns=options.max_turns) as server,
    ):
        traffic, stop, probes, sizes = Traffic(server), asyncio.Event(), [], []
        capacity = await traffic.capacity(options.seconds)
        await server.settle()
        probing = asyncio.create_task(probe(server, probes, sizes))
        offering = asyncio.create_task(traffic.offer(2 * capacity, stop))
        # The time that the excess takes to fill the queue.
        await asyncio.sleep(5 + options.workers * options.max_turns / capacity)
        held = await traffic.served_a_second(options.seconds)
        stop.set()
        await offering
        assert not probing.done(), probing.exception()
        probing.cancel()
        await server.settle()
        later = await traffic.capacity(options.seconds)
        wrong = sum([await each.transcripts_that_differ() for each in server.users])
    refused = [each for each in traffic.answers if each.status == 503]
    rows = {
        "Turns a second that it can serve, before and after": f"{capacity:.1f}, {later:.1f}",
        "Served under twice the first": f"{held:.1f}",
        "Share of their mean; of the first": f"{2 * held / (capacity + later):.0%}, {held / capacity:.0%}",
        "Statuses": dict(Counter(each.status for each in traffic.answers)),
        "503s with no Retry-After": sum("Retry-After" not in each.headers for each in refused),
        "Acknowledged turns that are not stored as they were said": wrong,
        "Slowest turn, s": f"{max(each.seconds for each in traffic.answers):.0f}",
        "Slowest /healthz, ms": f"{1000 * max(probes):.0f}",
        "Peak resident MB": f"{max(sizes):.0f}",
    }
    print_table(("", "PostgreSQL" if url else "SQLite"), rows.items())


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--seconds", type=float, default=30, help="of each measurement")
    arguments.add_argument("--max-turns", type=int, default=1000)
    arguments.add_argument("--workers", type=int, default=1)
    options = arguments.parse_args()
    print(hardware(), end="\n\n")
    with database(options.postgres) as url:
        asyncio.run(measure(options, url))


if __name__ == "__main__":
    main()
