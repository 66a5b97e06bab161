"""Many users talk to one server for a long time. Every reply and every transcript is checked."""

import asyncio
import random
import statistics
import time

from benchmarks.common import hardware, print_table
from benchmarks.serving.model import Model
from benchmarks.serving.rig import Answer, Person, database, keepwell, parser

# Long enough for a summary.
_TURNS_A_THREAD = 25


async def converse(person: Person, until: float, think: float) -> list[Answer]:
    chance, answers = random.Random(person.number), []
    await asyncio.sleep(chance.uniform(0, max(5, 2 * think)))
    while time.monotonic() < until:
        answers.append(await person.say(f"t{person.sent // _TURNS_A_THREAD}", agui=person.number % 2 == 1))
        await asyncio.sleep(chance.uniform(0, 2 * think))
    return answers


async def measure(options, url: str) -> None:
    async with Model() as model, keepwell(model, options.users, url, options.workers) as server:
        began, before, sizes = time.monotonic(), server.cpu, []
        talking = asyncio.gather(
            *(converse(each, began + options.seconds, options.think) for each in server.users)
        )
        for _ in range(5):
            await asyncio.sleep(options.seconds / 5)
            sizes.append(server.megabytes)
        answers = [each for some in await talking for each in some]
        await server.settle()
        cpu, wrong = server.cpu - before, sum([await each.transcripts_that_differ() for each in server.users])
    added = [each.seconds - model.tokens / model.tokens_a_second for each in answers if each.status == 200]
    p95 = statistics.quantiles(added, n=20)[-1]
    rows = {
        "Turns": f"{len(added):,}",
        "Errors": len(answers) - len(added),
        "Transcripts that differ from what was said": wrong,
        "Turns a second": f"{len(added) / options.seconds:.1f}",
        "Added latency, p50 and p95, s": f"{statistics.median(added):.2f}, {p95:.2f}",
        "Server CPU a turn, ms": f"{1000 * cpu / len(added):.0f}",
        "Resident MB after each fifth": ", ".join(f"{each:.0f}" for each in sizes),
    }
    print_table(("", "PostgreSQL" if url else "SQLite"), rows.items())


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--users", type=int, default=200)
    arguments.add_argument("--seconds", type=float, default=900)
    arguments.add_argument("--think", type=float, default=20, help="mean seconds from a reply to a message")
    arguments.add_argument("--workers", type=int, default=1)
    options = arguments.parse_args()
    print(hardware(), end="\n\n")
    with database(options.postgres) as url:
        asyncio.run(measure(options, url))


if __name__ == "__main__":
    main()
