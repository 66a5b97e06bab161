"""Real servers in processes of their own, and users who talk to them. Linux only, because of /proc."""

import asyncio
import io
import json
import os
import random
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from http.client import HTTPResponse
from pathlib import Path
from types import SimpleNamespace

from benchmarks.common import arguments
from benchmarks.serving.model import Model, prose
from tests.support.postgres import Postgres

ROOT = Path(__file__).parents[2]
TOPICS = ["trains", "soup", "gardens", "jazz", "chess", "hiking", "tea", "novels", "cycling", "museums"]
# It runs under the version that is measured, since that must make its own home.
_PREPARE = """
import sys
from keepwell import Assistant
with Assistant(model="demo") as assistant:
    if hasattr(assistant, "admin"):
        create_token = assistant.admin.create_token
    else:
        from keepwell.server.tokens import Tokens
        from keepwell.storage.database import Database
        create_token = Tokens(Database(assistant.settings.home)).create
    for number in range(int(sys.argv[1])):
        likes = [{"text": f"Likes {topic} (u{number}f{at})"} for at, topic in enumerate(sys.argv[2:])]
        assistant.user(f"user{number}").memory.load(likes)
        print(create_token(f"user{number}")[0])
    # What new memories set off in the background is no part of a turn.
    for _ in range(0, int(sys.argv[1]), 20):
        assistant.upkeep()
"""


@dataclass
class Answer:
    status: int
    headers: dict
    body: bytes
    seconds: float


@dataclass
class Server:
    pid: int
    port: int
    users: list["Person"] = field(default_factory=list)

    async def request(self, method: str, path: str, body: object = None, token: str = "") -> Answer:
        """A connection for each, and no client library, which would take much of the server's two cores."""
        began = time.perf_counter()
        data = body if isinstance(body, bytes) else b"" if body is None else json.dumps(body).encode()
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
        writer.write(
            f"{method} {path} HTTP/1.1\r\nhost: 127.0.0.1:{self.port}\r\nconnection: close\r\n"
            f"authorization: Bearer {token}\r\ncontent-type: application/json\r\n"
            f"content-length: {len(data)}\r\n\r\n".encode()
            + data
        )
        try:
            raw = await reader.read()
        finally:
            writer.close()
        response = HTTPResponse(SimpleNamespace(makefile=lambda _: io.BytesIO(raw)))
        response.begin()
        return Answer(response.status, response.headers, response.read(), time.perf_counter() - began)

    def _stats(self) -> list[list[str]]:
        children = Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text().split()
        files = [Path(f"/proc/{pid}/stat") for pid in (self.pid, *children)]
        return [file.read_text().rpartition(")")[2].split() for file in files]

    @property
    def cpu(self) -> float:
        return sum(int(each[11]) + int(each[12]) for each in self._stats()) / os.sysconf("SC_CLK_TCK")

    @property
    def megabytes(self) -> float:
        return sum(int(each[21]) for each in self._stats()) * os.sysconf("SC_PAGE_SIZE") / 1e6

    @property
    def threads(self) -> int:
        return sum(int(each[17]) for each in self._stats())

    async def settle(self) -> None:
        """Until background indexing has ended."""
        before = -1.0
        while self.cpu - before > 0.03:
            before = self.cpu
            await asyncio.sleep(1.5)


@dataclass
class Person:
    server: Server
    number: int
    token: str
    sent: int = 0
    # By thread, each message that was acknowledged, and its reply.
    said: dict[str, list[str]] = field(default_factory=dict)

    async def request(self, method: str, path: str, body: object = None) -> Answer:
        return await self.server.request(method, path, body, self.token)

    async def say(self, thread: str = "chat", agui: bool = False) -> Answer:
        """About 200 characters, with a sentence that the index of mentions takes."""
        mark, self.sent = f"u{self.number}m{self.sent}", self.sent + 1
        chance = random.Random(mark)
        one, other = chance.sample(TOPICS, 2)
        text = f"I have been getting into {one} and {other} lately.{''.join(prose(chance, 22))}"
        text += f" What would you suggest for {mark}?"
        if agui:
            run = {"threadId": thread, "runId": mark, "state": {}, "tools": [], "context": []}
            messages = [{"id": mark, "role": "user", "content": text}]
            answer = await self.request(
                "POST", "/v1/agui", {**run, "messages": messages, "forwardedProps": {}}
            )
        else:
            answer = await self.request("POST", f"/v1/threads/{thread}/messages", {"text": text})
        if answer.status == 200:
            if agui:
                events = [json.loads(each) for each in re.findall(rb"(?m)^data: (.*)", answer.body)]
                assert events[-1]["type"] == "RUN_FINISHED", events[-1]
                reply = "".join(each["delta"] for each in events if each["type"] == "TEXT_MESSAGE_CONTENT")
            else:
                reply = json.loads(answer.body)["text"]
            assert reply.startswith(f"{mark} "), f"{mark} was answered with {reply[:40]!r}"
            self.said.setdefault(thread, []).extend([text, reply])
        return answer

    async def must_say(self, thread: str = "chat", agui: bool = False) -> float:
        answer = await self.say(thread, agui)
        assert answer.status == 200, answer.body
        return answer.seconds

    async def transcripts_that_differ(self) -> int:
        wrong = 0
        for thread, said in self.said.items():
            page = await self.request("GET", f"/v1/threads/{thread}/messages?limit=200")
            wrong += [each["text"] for each in json.loads(page.body)["items"]] != said
        return wrong


@asynccontextmanager
async def started(command: list[str], variables: dict[str, str], folder: str) -> AsyncIterator[Server]:
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with Path(folder, "log").open("w") as log:
        process = await asyncio.create_subprocess_exec(
            sys.executable, *command, env=variables, cwd=folder, stdout=subprocess.PIPE, stderr=log
        )
    try:
        while not (found := re.search(rb"http://127.0.0.1:(\d+)", line := await process.stdout.readline())):
            assert line, Path(folder, "log").read_text()
        yield Server(process.pid, int(found[1]))
    finally:
        if process.returncode is None:
            process.terminate()
        await process.wait()


@asynccontextmanager
async def keepwell(
    model: Model, users: int, database: str = "", workers: int = 1, source: Path = ROOT / "src", **server: int
) -> AsyncIterator[Server]:
    """`keepwell serve` with the real embedder, and users who have ten memories each."""
    settings = {"requests_per_minute": 10**6, **server}
    variables = os.environ | model.variables | {"PYTHONPATH": str(source), "KEEPWELL_DATABASE": database}
    variables |= {f"KEEPWELL_SERVER__{name.upper()}": str(value) for name, value in settings.items()}
    with tempfile.TemporaryDirectory() as folder:
        preparing = await asyncio.create_subprocess_exec(
            sys.executable, "-c", _PREPARE, str(users), *TOPICS, env=variables, cwd=folder, stdout=-1
        )
        tokens = (await preparing.communicate())[0].decode().split()
        assert len(tokens) == users
        command = ["-m", "keepwell", "serve", "--port", "0", *(["--workers", str(workers)] * (workers > 1))]
        async with started(command, variables, folder) as running:
            running.users = [Person(running, *each) for each in enumerate(tokens)]
            yield running


def parser(description: str):
    made = arguments(description, data=False)
    made.add_argument("--postgres", action="store_true", help="start a PostgreSQL server and use that")
    return made


@contextmanager
def database(postgres: bool) -> Iterator[str]:
    if not postgres:
        yield ""
        return
    server = Postgres(durable=True)
    try:
        yield f"{server.url}/postgres"
    finally:
        server.remove()
