"""A server's CPU for a turn with a long reply, beside an earlier Keepwell and the stock agent."""

import asyncio
import io
import os
import subprocess
import tarfile
import tempfile
from contextlib import AsyncExitStack
from pathlib import Path

from benchmarks.common import arguments, hardware, print_table
from benchmarks.serving.model import Model
from benchmarks.serving.rig import ROOT, Person, Server, keepwell, started


async def cpu_ms(servers: list[Server], turns: int, agui: bool, thread: str) -> list[float]:
    """The servers take turns, so that the machine's drift hits all alike. Indexing is counted."""
    await asyncio.gather(*(each.settle() for each in servers))
    before = [each.cpu for each in servers]

    async def say(person: Person) -> None:
        await asyncio.sleep(0.15 * person.number)
        await person.must_say(thread, agui)

    for _ in range(turns):
        for server in servers:
            await asyncio.gather(*map(say, server.users))
    await asyncio.gather(*(each.settle() for each in servers))
    return [
        1000 * (each.cpu - was) / turns / len(each.users) for each, was in zip(servers, before, strict=True)
    ]


async def measure(options) -> None:
    async with AsyncExitStack() as stack:
        model = await stack.enter_async_context(Model(options.tokens, options.tokens_a_second))
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        archive = subprocess.check_output(["git", "archive", options.base, "src"], cwd=ROOT)
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
        stock_agent = [str(Path(__file__).with_name("stock.py"))]
        servers = await asyncio.gather(
            stack.enter_async_context(keepwell(model, options.users)),
            stack.enter_async_context(keepwell(model, options.users, source=Path(folder, "src"))),
            stack.enter_async_context(started(stock_agent, os.environ | model.variables, folder)),
        )
        servers[2].users = [Person(servers[2], number, f"user{number}") for number in range(options.users)]
        await asyncio.gather(*(person.must_say("warm", True) for each in servers for person in each.users))
        rows = []
        for name, agui in (("REST", False), ("AG-UI", True)):
            ours, base, stock = await cpu_ms(servers, options.turns, agui, name)
            ratios = (f"{ours / base:.2f}", f"{ours / stock:.2f}")
            rows.append((name, *(f"{each:.1f}" for each in (ours, base, stock)), *ratios))
    print_table(("ms a turn", "Keepwell", options.base, "Stock", f"To {options.base}", "To stock"), rows)


def main() -> None:
    parser = arguments(__doc__, data=False)
    parser.add_argument("--base", default="1687300", help="the earlier Keepwell's commit")
    parser.add_argument("--users", type=int, default=10)
    parser.add_argument("--turns", type=int, default=10, help="of each user, in one thread")
    parser.add_argument("--tokens", type=int, default=300)
    parser.add_argument("--tokens-a-second", type=float, default=100, help="0 sends a reply all at once")
    options = parser.parse_args()
    print(hardware(), end="\n\n")
    asyncio.run(measure(options))


if __name__ == "__main__":
    main()
