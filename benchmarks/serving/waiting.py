"""What it costs to have many turns wait for a slow model, which then answers them all at once."""

import asyncio
import statistics
import time

from benchmarks.common import hardware, print_table
from benchmarks.serving.model import Model
from benchmarks.serving.rig import Server, database, keepwell, parser

USERS = 100


async def probe(server: Server, seconds: list[float], sizes: list[float]) -> None:
    while True:
        answer = await server.request("GET", "/healthz")
        seconds.append(answer.seconds if answer.status == 200 else float("inf"))
        sizes.append(server.megabytes)
        await asyncio.sleep(1)


async def measure(options, url: str) -> None:
    async with Model(tokens_a_second=0) as model, keepwell(model, USERS, url) as server:
        await server.users[0].must_say("warm", options.agui)
        await server.settle()
        idle, probes, sizes, began = server.megabytes, [], [], time.monotonic()
        probing = asyncio.create_task(probe(server, probes, sizes))
        model.may_answer.clear()
        turns = [
            asyncio.create_task(server.users[number % USERS].say(f"t{number}", options.agui))
            for number in range(options.turns)
        ]
        while model.waiting + sum(each.done() for each in turns) < options.turns:
            await asyncio.sleep(0.5)
        arrived, waiting, before = time.monotonic() - began, model.waiting, server.cpu
        await asyncio.sleep(options.seconds)
        cores, size, threads = (server.cpu - before) / options.seconds, server.megabytes, server.threads
        began = time.monotonic()
        model.may_answer.set()
        answers = await asyncio.gather(*turns)
        ended = time.monotonic() - began
        assert not probing.done(), probing.exception()
        probing.cancel()
        wrong = sum([await each.transcripts_that_differ() for each in server.users])
    rows = {
        "Turns that waited": waiting,
        "Turns that finished": sum(each.status == 200 for each in answers),
        "Transcripts that differ": wrong,
        "Cores while they wait": f"{cores:.3f}",
        "Resident MB: idle, waiting, peak": f"{idle:.0f}, {size:.0f}, {max(sizes):.0f}",
        "Threads": threads,
        "Seconds for all to start, and to end": f"{arrived:.0f}, {ended:.0f}",
        "/healthz ms, median and worst": f"{1000 * statistics.median(probes):.0f}, {1000 * max(probes):.0f}",
    }
    print_table(("", "AG-UI" if options.agui else "REST"), rows.items())


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--turns", type=int, default=1000)
    arguments.add_argument("--seconds", type=float, default=30, help="how long they wait")
    arguments.add_argument("--agui", action="store_true")
    options = arguments.parse_args()
    print(hardware(), end="\n\n")
    with database(options.postgres) as url:
        asyncio.run(measure(options, url))


if __name__ == "__main__":
    main()
