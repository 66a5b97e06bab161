"""Many users at once on one real `keepwell serve`, with the real embedder and a slow model on loopback.

Each user sends the next message as soon as the last is answered, unless --think is given. Linux only.
"""

import json
import os
import random
import re
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path

from benchmarks.common import arguments, hardware, print_table
from keepwell import Assistant
from tests.support.postgres import Postgres
from tests.support.providers import Provider
from tests.support.server import ServerProcess

MODEL_SECONDS = 1.0
TOPICS = ["trains", "soup", "gardens", "jazz", "chess", "hiking", "tea", "novels", "cycling", "museums"]
MARK = re.compile(r"u\d+m\d+")


def slow_echo(request: dict) -> str:
    """Repeats the newest message's mark, and says so if the request holds anything of another user's."""
    time.sleep(MODEL_SECONDS)
    owners = set(re.findall(r"\bu(\d+)[mf]\d+", json.dumps(request["messages"])))
    return "crossed" if len(owners) > 1 else f"Answer to {MARK.findall(str(request['messages'][-1]))[-1]}"


def converse(address: str, number: int, token: str, until: float, think: float) -> tuple[list, list, int]:
    """Gives the transcript to expect, the added latencies, and the count of errors."""
    chance, said, added, errors = random.Random(number), [], [], 0
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    time.sleep(chance.uniform(0, max(5, 2 * think)))
    while time.monotonic() < until:
        mark = f"u{number}m{len(added) + errors}"
        text = (
            f"{mark}: what would you suggest about {' and '.join(chance.sample(TOPICS, 2))} for the weekend?"
        )
        start = time.monotonic()
        with closing(HTTPConnection(address, timeout=120)) as connection:
            connection.request("POST", "/v1/threads/chat/messages", json.dumps({"text": text}), headers)
            response = connection.getresponse()
            reply = json.loads(response.read())
        if response.status == 200 and reply["text"] == f"Answer to {mark}":
            said += [text, reply["text"]]
            added.append(time.monotonic() - start - MODEL_SECONDS)
        else:
            errors += 1
            print(response.status, reply.get("detail") or reply["text"])
        time.sleep(chance.uniform(0, 2 * think))
    return said, added, errors


def resident_and_cpu(pid: int) -> tuple[float, float]:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    ticks = int(fields[11]) + int(fields[12])
    return int(fields[21]) * os.sysconf("SC_PAGE_SIZE") / 1e6, ticks / os.sysconf("SC_CLK_TCK")


def run(users: int, seconds: float, think: float, database: str, stack: ExitStack) -> dict[str, object]:
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    assistant = stack.enter_context(Assistant(home=folder / "home", database=database, model="demo"))
    tokens = [assistant.admin.create_token(f"user{number}")[0] for number in range(users)]
    for number in range(users):
        likes = [{"text": f"Likes {topic} (u{number}f{at})"} for at, topic in enumerate(TOPICS)]
        assistant.user(f"user{number}").memory.load(likes)
    provider = stack.enter_context(Provider("openai", slow_echo, record=False))
    variables = {**os.environ, **provider.environment(), "KEEPWELL_DATABASE": database}
    server = stack.enter_context(ServerProcess(folder, "serve", "--port", 0, "--home", "home", env=variables))

    start, address, samples = time.monotonic(), server.url.removeprefix("http://"), []
    with ThreadPoolExecutor(users) as pool:
        running = [
            pool.submit(converse, address, *each, start + seconds, think) for each in enumerate(tokens)
        ]
        for fifth in range(6):
            time.sleep(max(0, start + fifth * seconds / 5 - time.monotonic()))
            samples.append(resident_and_cpu(server.process.pid))
        results = [each.result() for each in running]
    elapsed, cpu = time.monotonic() - start, resident_and_cpu(server.process.pid)[1] - samples[0][1]
    added = [each for _, latencies, _ in results for each in latencies]
    p95 = statistics.quantiles(added, n=20)[-1]
    stored = [
        [each.text for each in assistant.user(f"user{number}").threads.messages("chat")]
        for number in range(users)
    ]
    return {
        "Turns": f"{len(added):,}",
        "Errors or crossed replies": sum(errors for *_, errors in results),
        "Transcripts that differ from what was said": sum(
            kept != said for kept, (said, *_) in zip(stored, results, strict=True)
        ),
        "Turns a second": f"{len(added) / elapsed:.1f}",
        "Added latency, p50 and p95, s": f"{statistics.median(added):.2f}, {p95:.2f}",
        "Server CPU a turn, ms": f"{1000 * cpu / len(added):.0f}",
        "Cores that the server used": f"{cpu / elapsed:.2f}",
        "Resident MB after each fifth": ", ".join(f"{resident:.0f}" for resident, _ in samples[1:]),
    }


def main() -> None:
    parser = arguments(__doc__, data=False)
    parser.add_argument("--users", type=int, default=200)
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument(
        "--think", type=float, default=0, help="mean seconds between a reply and the next message"
    )
    parser.add_argument("--postgres", action="store_true", help="start a PostgreSQL server and use that")
    options = parser.parse_args()
    print(hardware(), end="\n\n")
    with ExitStack() as stack:
        database = ""
        if options.postgres:
            postgres = Postgres(durable=True)
            stack.callback(postgres.remove)
            database = f"{postgres.url}/postgres"
        found = run(options.users, options.seconds, options.think, database, stack)
    print_table(("", "PostgreSQL" if options.postgres else "SQLite"), found.items())


if __name__ == "__main__":
    main()
